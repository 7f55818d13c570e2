//! Half sets: the table's own, or a repeatable split that keeps related rows together.

use std::num::NonZeroU64;

use cumirror_fourier::{Optics, View};
use foldhash::HashMap;
use glam::Vec3;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::collect::Collector;
use super::program::Program;
use super::relatives::{Relatives, mix, path_key};
use crate::error::{Error, Fault, Result, ensure, fault};
use crate::images::Stack;
use crate::notice::Notice;
use crate::suspicion::Suspicion;

/// Centres within this share of the box of each other are those of one particle. No two different
/// ones can be, since a particle fills a third of its box or more.
const SAME_PARTICLE_DISTANCE: f32 = 0.1;
/// How many rows that follow in x are asked whether they are close.
const CANDIDATES: usize = 128;
/// Half sets that have this share of their rows in common correlate by as much in pure noise.
const HARMLESS_OVERLAP: f64 = 0.01;

/// The two half sets, and how far they are independent.
///
/// Rows are of one particle if they have the same image, or the same original image, particle name
/// or coordinates in a micrograph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Split {
    /// Where the split comes from.
    pub origin: SplitOrigin,
    /// The rows in each half. Neither is 0, except in a selection.
    pub sizes: [usize; 2],
    /// The particles in each half: fewer than the rows after symmetry expansion.
    pub distinct_images: [usize; 2],
    /// The particles that have rows in both halves.
    pub shared_images: usize,
    /// The filaments that have segments in both halves.
    pub shared_filaments: usize,
    /// The particles that were picked more than once, a few pixels apart, and are in both halves.
    pub shared_picks: usize,
    /// The rows, of any of these three kinds, that are paired with one in the other half.
    paired_rows: usize,
}

impl Split {
    /// Fails if the halves have so much in common that their FSC would overstate the resolution.
    pub fn check_independent(&self) -> Result<()> {
        if self.paired_rows as f64 <= HARMLESS_OVERLAP * self.sizes[0].min(self.sizes[1]) as f64 {
            return Ok(());
        }
        Err(Fault::Suspect(Suspicion::HalvesOverlap {
            images: self.shared_images,
            filaments: self.shared_filaments,
            picks: self.shared_picks,
        })
        .into())
    }

    /// Counts the split from each row's half set and families.
    pub(super) fn of(
        origin: SplitOrigin,
        rows: impl Iterator<Item = (u8, Families)> + Clone,
    ) -> Self {
        let counts = |family: fn(Families) -> u32| {
            let mut counts = Vec::new();
            for (half, families) in rows.clone() {
                let family = family(families) as usize;
                counts.resize(counts.len().max(family + 1), [0_u32; 2]);
                counts[family][usize::from(half)] += 1;
            }
            counts
        };
        let pairs = |counts: &[[u32; 2]]| {
            let pairs = counts
                .iter()
                .map(|&[a, b]| a.min(b) as usize)
                .filter(|&pairs| pairs > 0);
            (pairs.clone().count(), pairs.sum::<usize>())
        };
        let images = counts(|families| families.image);
        let (shared_images, _) = pairs(&images);
        let (shared_particles, of_particles) = pairs(&counts(|families| families.particle));
        let (shared_filaments, of_filaments) = pairs(&counts(|families| families.filament));
        Self {
            origin,
            sizes: [0, 1].map(|half| images.iter().map(|rows| rows[half] as usize).sum()),
            distinct_images: [0, 1].map(|half| images.iter().filter(|rows| rows[half] > 0).count()),
            shared_images,
            shared_filaments,
            shared_picks: shared_particles.saturating_sub(shared_images),
            paired_rows: of_particles.max(of_filaments),
        }
    }
}

/// The numbers that a row shares with related ones. Each is below the count of rows.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Families {
    /// For rows with the same image, original image, particle name or coordinates.
    pub image: u32,
    /// Shared by the rows of one particle, and by rows whose centres are close.
    pub particle: u32,
    pub filament: u32,
}

/// Where half sets come from. Only a table's own were kept apart while the poses were found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SplitOrigin {
    /// The table has half sets.
    Table,
    /// The table has none, or only one, so the particles were split here.
    Made,
    /// They are the first and the second half of the list.
    ByOrder,
    /// The table has half sets, but one map has been subtracted from both.
    OneReference,
}

/// Puts each particle in a half set, and returns the families that it belongs to.
pub fn assign(
    table: &mut Collector,
    optics: &[Optics],
    stack_names: &[Box<[u8]>],
    stacks: &[Stack],
) -> Result<(Split, Vec<Families>)> {
    let count = table.particles.len();
    let stack_keys = stack_keys(stack_names, stacks);
    let image = |particle: &View| {
        NonZeroU64::new(mix(
            stack_keys[particle.stack as usize] ^ u64::from(particle.image)
        ))
    };
    let images: Vec<_> = table.particles.par_iter().map(image).collect();
    let by_filament = runs_of(&table.particles, |index| table.relatives[index].filament);
    let mut by_site = runs_of(&table.particles, |index| table.relatives[index].site);
    // If all rows have the same coordinates, those are a placeholder.
    if by_site.iter().all(|row| row.0.1 == by_site[0].0.1) {
        by_site.clear();
    }
    let mut families = DisjointSets::apart(count);
    families.join(&runs_of(&table.particles, |index| images[index]));
    families.join(&runs_of(&table.particles, |index| {
        table.relatives[index].original
    }));
    families.join(&by_site);
    let image_of = families.heads();
    let mut picks = table
        .relatives
        .iter()
        .filter_map(|relatives| Some(relatives.location?.picked));
    if picks
        .next()
        .is_some_and(|first| picks.any(|other| other != first))
    {
        families.join_close(&table.particles, &table.relatives, optics);
    }
    let mut filaments = DisjointSets::apart(count);
    filaments.join(&by_filament);
    let of_rows = Vec::from_iter(
        (0..count as u32)
            .zip(image_of)
            .map(|(row, image)| Families {
                image,
                particle: families.head(row),
                filament: filaments.head(row),
            }),
    );

    let has_own = table.halves.0.len() > 1;
    let origin = if table.options.halves_by_order {
        ensure!(
            count > 1,
            "{}: half sets need at least two particles",
            table.table.display()
        );
        for (index, particle) in table.particles.iter_mut().enumerate() {
            particle.half = u8::from(index >= count.div_ceil(2));
        }
        table
            .notices
            .extend(has_own.then_some(Notice::SplitByOrder));
        SplitOrigin::ByOrder
    } else if has_own {
        keep_own_halves(table)?;
        match table.has_one_reference {
            true => SplitOrigin::OneReference,
            false => SplitOrigin::Table,
        }
    } else {
        families.join(&by_filament);
        let keys = (table.relatives.iter().zip(images))
            .map(|(relatives, image)| relatives.filament.or(relatives.original).or(image));
        let sizes = split_evenly(&mut table.particles, &families.heads(), keys);
        ensure!(
            sizes[1] > 0,
            "{}: half sets need at least two different images or filaments",
            table.table.display()
        );
        let had_one_half = !table.halves.0.is_empty();
        table.notices.push(Notice::SplitMade {
            had_one_half,
            sizes,
        });
        SplitOrigin::Made
    };
    let halves = table.particles.iter().map(|particle| particle.half);
    Ok((
        Split::of(origin, halves.zip(of_rows.iter().copied())),
        of_rows,
    ))
}

/// Takes 1 and 2 as the halves, or else the two numbers that the table uses, the lower first.
fn keep_own_halves(table: &mut Collector) -> Result<()> {
    let numbers = Vec::from_iter(table.halves.0.keys().copied());
    let numbers = match numbers[..] {
        [first, second] => [first, second],
        _ if numbers.contains(&1) && numbers.contains(&2) => [1, 2],
        _ => {
            let (count, lowest, highest) = (numbers.len(), numbers[0], numbers[numbers.len() - 1]);
            return Err(fault!("the table has {count} subsets, numbered from {lowest} to {highest}, which are no two half sets").at(table.table));
        }
    };
    let mut sizes = [0; 2];
    for (particle, tags) in table.particles.iter_mut().zip(&table.tags) {
        let Some(half) = numbers.iter().position(|&number| Some(number) == tags.half) else {
            let place = table.program.place(table.table, particle.line);
            return Err(
                fault!("the row is in neither half set, although the table has half sets")
                    .at(place),
            );
        };
        particle.half = half as u8;
        sizes[half] += 1;
    }
    if let Some(empty) = sizes.iter().position(|&size| size == 0) {
        let selection = table.options.selection();
        return Err(Error::from(Fault::EmptyHalf {
            half: empty as u8 + 1,
            selection,
        })
        .at(table.table));
    }
    if numbers != [1, 2] {
        let from_zero = i32::from(table.program == Program::CryoSparc);
        table.notices.push(Notice::HalvesRenumbered(
            numbers.map(|number| number.saturating_sub(from_zero)),
        ));
    }
    Ok(())
}

/// Assigns the families in the order of their least key, each to the half that is smaller so far.
/// Keys are hashes, so that order is as good as random, and does not depend on the rows'. Each
/// group is split as if it were alone.
fn split_evenly(
    particles: &mut [View],
    heads: &[u32],
    keys: impl Iterator<Item = Option<NonZeroU64>>,
) -> [usize; 2] {
    let mut least = vec![NonZeroU64::MAX; heads.len()];
    for (&head, key) in heads.iter().zip(keys) {
        least[head as usize] = least[head as usize].min(key.unwrap_or(NonZeroU64::MIN));
    }
    let keyed = runs_of(particles, |index| Some(least[heads[index] as usize]));
    let mut all = [0; 2];
    for group in keyed.chunk_by(|a, b| a.0.0 == b.0.0) {
        let mut sizes = [0; 2];
        for family in group.chunk_by(same_key) {
            let half = usize::from(sizes[1] < sizes[0]);
            sizes[half] += family.len();
            all[half] += family.len();
            family
                .iter()
                .for_each(|&(_, index)| particles[index as usize].half = half as u8);
        }
    }
    all
}

/// A particle's group and key, and its index. Particles of different groups are never related.
type Keyed = ((u32, NonZeroU64), u32);

/// The particles that have a key, sorted.
fn runs_of(particles: &[View], key: impl Fn(usize) -> Option<NonZeroU64> + Sync) -> Vec<Keyed> {
    let keyed = particles
        .par_iter()
        .enumerate()
        .filter_map(|(index, particle)| Some(((particle.group, key(index)?), index as u32)));
    let mut keyed: Vec<_> = keyed.collect();
    keyed.par_sort_unstable();
    keyed
}

fn same_key(a: &Keyed, b: &Keyed) -> bool {
    a.0 == b.0
}

/// Sets of related particles: each points to an earlier one of its set, and the head to itself.
struct DisjointSets(Vec<u32>);

impl DisjointSets {
    fn apart(count: usize) -> Self {
        Self((0..count as u32).collect())
    }

    fn head(&mut self, mut index: u32) -> u32 {
        while self.0[index as usize] != index {
            let grandparent = self.0[self.0[index as usize] as usize];
            self.0[index as usize] = grandparent;
            index = grandparent;
        }
        index
    }

    /// Relates the particles of equal key.
    fn join(&mut self, keyed: &[Keyed]) {
        for pair in keyed.windows(2).filter(|pair| same_key(&pair[0], &pair[1])) {
            self.unite(pair[0].1, pair[1].1);
        }
    }

    /// Relates the particles whose centres are close.
    fn join_close(&mut self, particles: &[View], relatives: &[Relatives], optics: &[Optics]) {
        let located = (particles, relatives, 0..particles.len() as u32).into_par_iter();
        let located = located.filter_map(|(particle, relatives, index)| {
            let location = relatives.location?;
            Some((
                (particle.group, location.micrograph),
                Vec3::from(location.pixels),
                index,
            ))
        });
        let mut located: Vec<_> = located.collect();
        located.par_sort_unstable_by(|a, b| a.0.cmp(&b.0).then(a.1.x.total_cmp(&b.1.x)));
        for (at, &(micrograph, centre, index)) in located.iter().enumerate() {
            let reach = SAME_PARTICLE_DISTANCE
                * optics[particles[index as usize].optics as usize].side as f32;
            let candidates = located[at + 1..].iter().take(CANDIDATES);
            candidates
                .take_while(|other| other.0 == micrograph && other.1.x - centre.x < reach)
                .filter(|other| other.1.distance(centre) < reach)
                .for_each(|other| self.unite(index, other.2));
        }
    }

    fn unite(&mut self, a: u32, b: u32) {
        let (a, b) = (self.head(a), self.head(b));
        self.0[a.max(b) as usize] = a.min(b);
    }

    fn heads(&mut self) -> Vec<u32> {
        (0..self.0.len() as u32)
            .map(|index| self.head(index))
            .collect()
    }
}

/// A key for each stack, from its name. A file that has several names gets the least of their keys.
fn stack_keys(names: &[Box<[u8]>], stacks: &[Stack]) -> Vec<u64> {
    let mut keys: Vec<_> = names.iter().map(|name| path_key(name)).collect();
    let mut least = HashMap::default();
    for (stack, &key) in stacks.iter().zip(&keys) {
        let known = least.entry(stack.identity()).or_insert(key);
        *known = key.min(*known);
    }
    for (stack, key) in stacks.iter().zip(&mut keys) {
        *key = least[&stack.identity()];
    }
    keys
}
