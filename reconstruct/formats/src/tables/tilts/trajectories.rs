//! How each particle moves from one tilt to the next.

use std::path::Path;

use foldhash::HashMap;
use glam::DVec3;

use super::geometry::Tomogram;
use crate::error::{Result, bail, ensure};
use crate::files::excerpt;
use crate::limits::{MAX_ROWS, MAX_TILTS};
use crate::star::{Sheet, Star};

const LABELS: [&str; 3] = ["rlnOriginXAngst", "rlnOriginYAngst", "rlnOriginZAngst"];

pub struct Trajectories {
    pub star: Star,
    /// The table of each block, or `None` for a name that two blocks have.
    blocks: HashMap<String, Option<usize>>,
    /// The particle's name, for each row of the particles' table.
    names: Vec<String>,
}

impl Trajectories {
    pub fn read(path: &Path, particles: Sheet) -> Result<Self> {
        let star = Star::open_with_many_blocks(path)?;
        let blocks = star.blocks(|table| table.has(LABELS[0]));
        let (tomogram, name) = (
            particles.required("rlnTomoName")?,
            particles.column("rlnTomoParticleName")?,
        );
        let mut counts = HashMap::<_, usize>::default();
        let mut names = particles.map_rows(MAX_ROWS, |row| {
            let count = counts.entry(row.text(tomogram).to_vec()).or_default();
            *count += 1;
            Ok(excerpt(&match name {
                Some(column) => row.text(column).to_vec(),
                None => [row.text(tomogram), format!("/{count}").as_bytes()].concat(),
            }))
        })?;
        // Early files number their blocks in the order of the table.
        if blocks.contains_key("0") && !names.iter().any(|name| blocks.contains_key(name)) {
            names = (0..names.len()).map(|row| row.to_string()).collect();
        }
        Ok(Self {
            star,
            blocks,
            names,
        })
    }

    /// What each of the tomogram's tilts adds to the position of the particle in this row, in Å.
    pub fn of(&self, row: u32, tomogram: &Tomogram) -> Result<Vec<DVec3>> {
        let (name, shown) = (&self.names[row as usize], self.star.path().display());
        let table = match self.blocks.get(name) {
            Some(Some(index)) => &self.star.tables[*index],
            Some(None) => bail!("{shown} has two blocks data_{name}"),
            None => bail!("{shown} has no trajectory for the particle {name}"),
        };
        let sheet = self.star.sheet(table)?;
        ensure!(
            table.rows == tomogram.tilts.len(),
            "{}: the trajectory has {} rows, but the tomogram {} has {} tilts",
            sheet.place(table.line),
            table.rows,
            tomogram.name,
            tomogram.tilts.len()
        );
        let [x, y, z] = LABELS.map(|label| sheet.required(label));
        let columns = [x?, y?, z?];
        sheet.map_rows(MAX_TILTS, |row| Ok(row.numbers(columns)?.into()))
    }
}
