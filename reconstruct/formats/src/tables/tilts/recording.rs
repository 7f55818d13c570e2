//! Where the image of each tilt is, for particles that are cut out of the whole series.

use std::sync::Arc;

use glam::DVec2;
use serde::{Deserialize, Serialize};

use super::deformation::{Deformation, Model, ModelColumns};
use crate::error::{Result, bail, ensure};
use crate::files::path_of;
use crate::images::TiltImageFile;
use crate::limits::MAX_TILTS;
use crate::star::{Column, Row, Sheet};
use crate::tables::locate::Locator;
use crate::tables::names::image_name;

/// One tilt's image.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TiltImage {
    pub file: Arc<TiltImageFile>,
    pub image: u32,
    deformation: Option<Deformation>,
}

impl TiltImage {
    pub fn size(&self) -> DVec2 {
        self.file.size().map(|pixels| pixels as f64).into()
    }

    /// Where a point lies that the tilt's geometry alone puts at `position`.
    pub fn deformed(&self, position: DVec2) -> DVec2 {
        let shift = |deformation: &Deformation| deformation.shift(position, self.size());
        position + self.deformation.as_ref().map_or(DVec2::ZERO, shift)
    }
}

/// The columns of the table of tomograms that only whole series need.
pub struct TiltImageColumns {
    stack: Option<Column>,
    model: Option<ModelColumns>,
}

impl TiltImageColumns {
    pub fn find(sheet: Sheet) -> Result<Self> {
        Ok(Self {
            stack: sheet.column("rlnTomoTiltSeriesName")?,
            model: ModelColumns::find(sheet)?,
        })
    }

    /// One for each row of `tilts`, the table of the `tomogram`.
    pub fn read(&self, tomogram: &Row, tilts: Sheet, locator: &Locator) -> Result<Vec<TiltImage>> {
        let model = self.model.as_ref().map(|model| model.read(tomogram));
        let deformations = deformations(model.transpose()?.flatten(), tilts)?;
        let stack = self.stack.map(|column| tomogram.text(column));
        let images = match stack.filter(|name| !name.is_empty()) {
            Some(name) => sections(open(image_name(name)?.0, locator)?, tilts.table.rows)?,
            None => named_by_rows(tilts, locator)?,
        };
        let recording = |((file, image), deformation)| TiltImage {
            file,
            image,
            deformation,
        };
        Ok(Vec::from_iter(
            images.into_iter().zip(deformations).map(recording),
        ))
    }
}

fn open(name: &[u8], locator: &Locator) -> Result<Arc<TiltImageFile>> {
    TiltImageFile::open(&locator.find(path_of(name))?).map(Arc::new)
}

fn deformations(model: Option<Model>, tilts: Sheet) -> Result<Vec<Option<Deformation>>> {
    let Some(model) = model else {
        return Ok(vec![None; tilts.table.rows]);
    };
    let column = tilts.required("rlnTomoDeformationCoefficients")?;
    tilts.map_rows(MAX_TILTS, |row| {
        Deformation::new(model, row.list(Some(column))?).map(Some)
    })
}

fn sections(file: Arc<TiltImageFile>, tilts: usize) -> Result<Vec<(Arc<TiltImageFile>, u32)>> {
    let (shown, count) = (file.path.display(), file.count());
    ensure!(
        count as usize == tilts,
        "{shown} holds {count} images, but the tomogram has {tilts} tilts"
    );
    Ok((0..count).map(|image| (file.clone(), image)).collect())
}

fn named_by_rows(tilts: Sheet, locator: &Locator) -> Result<Vec<(Arc<TiltImageFile>, u32)>> {
    let Some(column) = tilts.column("rlnMicrographName")? else {
        bail!(
            "nothing names the tilt images: the tomogram has no rlnTomoTiltSeriesName, and its tilts no rlnMicrographName"
        );
    };
    let mut last: Option<(Vec<u8>, Arc<TiltImageFile>)> = None;
    tilts.map_rows(MAX_TILTS, |row| {
        let (name, image) = image_name(row.text(column))?;
        let file = match last.take().filter(|(known, _)| known == name) {
            Some((_, file)) => file,
            None => open(name, locator)?,
        };
        last = Some((name.to_vec(), file.clone()));
        let (shown, count) = (file.path.display(), file.count());
        ensure!(
            image.is_some() || count <= 1,
            "{shown} holds {count} images, but the row does not say which (NUMBER@FILE)"
        );
        let image = image.unwrap_or(0);
        ensure!(
            image < count,
            "there is no image {} in {shown}, which holds {count}",
            u64::from(image) + 1
        );
        Ok((file, image))
    })
}
