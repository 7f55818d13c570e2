//! cryoSPARC's alignments: one for each particle, or one for each particle and class.

use glam::{DMat3, DQuat, DVec3, Mat3};

use super::files::{FieldType, Joined, NUMBER};
use super::row::{Column, Row};
use super::slots::{CONSENSUS, MULTI, class_of_slot};
use crate::error::{Need, Result, ensure};
use crate::notice::Notice;
use crate::setting::Setting;
use crate::suspicion::Suspicion;
use crate::tables::collect::Collector;
use crate::tables::entry::Tags;
use crate::tables::options::ReadOptions;

/// A rotation vector longer than this many radians has gone round more than twice.
const MANY_TURNS: f64 = 13.0;

/// The alignments that a particle chooses among.
pub struct Poses {
    /// There is at least one.
    alignments: Vec<Alignment>,
    /// A number from 0 for each alignment.
    classes: Option<Column>,
    in_degrees: u32,
    scaled: u32,
}

pub struct Alignment {
    pose: Column,
    shift: Option<Column>,
    /// The size of the pixels that the shift is counted in.
    shift_pixel_size: Option<Column>,
    split: Option<Column>,
    posterior: Option<Column>,
    scale: Option<Column>,
    /// From 0, where it follows from the slot or from the place in it.
    class: Option<i32>,
}

impl Poses {
    pub fn find(files: &Joined, collector: &mut Collector) -> Result<Self> {
        let options = collector.options;
        let mut slots: Vec<_> = (files.slots().into_iter())
            .filter_map(|slot| Some((class_of_slot(slot)?, slot)))
            .collect();
        slots.sort();
        let per_class = match (files.has_slot(MULTI), &slots[..]) {
            (true, _) => Some(MULTI.to_owned()),
            (false, []) => None,
            (false, [(_, only)]) => Some((*only).to_owned()),
            (false, [(_, first), .., (_, last)]) => Some(format!("{first} to {last}")),
        };
        let mut poses = Self {
            alignments: Vec::new(),
            classes: None,
            in_degrees: collector.suspect(Suspicion::PosesInDegrees),
            scaled: collector.remark(Notice::ScaleNotApplied),
        };
        let has_consensus = files.has_slot(CONSENSUS) && !files.lacks("alignments3D/pose");
        let has_several = files.has_slot(MULTI) || slots.len() > 1;
        // A single refinement puts every particle in class 0, whatever an earlier job found.
        let has_classes =
            has_consensus && per_class.is_some() && files.any_nonzero("alignments3D/class")?;
        let wants_classes = has_several && !has_classes && options.class_need().is_some();
        match per_class {
            Some(name) if wants_classes || !has_consensus => {
                if files.has_slot(MULTI) {
                    poses.find_multi(files, options)?;
                } else {
                    for &(class, slot) in &slots {
                        let alignment =
                            Alignment::find(files, slot, Some((0, 1)), slots.len() > 1, options)?;
                        poses.alignments.push(Alignment {
                            class: Some(class.into()),
                            ..alignment
                        });
                    }
                }
                collector.notices.push(Notice::PosesOfClasses(name));
            }
            per_class => {
                poses
                    .alignments
                    .push(Alignment::find(files, CONSENSUS, None, false, options)?);
                poses.classes = match options.class_need() {
                    Some(need) => Some(files.required("alignments3D/class", NUMBER, need)?),
                    None if options.for_copy => files.column("alignments3D/class", NUMBER)?,
                    None => None,
                };
                let has_classes = has_classes || !has_several;
                collector
                    .notices
                    .extend(per_class.map(|per_class| Notice::PosesOfConsensus {
                        per_class,
                        has_classes,
                    }));
            }
        }
        Ok(poses)
    }

    fn find_multi(&mut self, files: &Joined, options: &ReadOptions) -> Result<()> {
        let posteriors = files.required(
            "alignments3D_multi/class_posterior",
            FieldType::AnyNumbers,
            Need::Reconstruction,
        )?;
        let count = posteriors.items();
        ensure!(
            count > 0,
            "alignments3D_multi/class_posterior lists no class"
        );
        for class in 0..count {
            let alignment = Alignment::find(files, MULTI, Some((class, count)), true, options)?;
            self.alignments.push(Alignment {
                class: Some(class as i32),
                ..alignment
            });
        }
        let classes = files.column("alignments3D_multi/class", FieldType::AnyNumbers)?;
        self.classes = classes.filter(|classes| classes.items() == count && count > 1);
        Ok(())
    }

    /// The alignment with the largest posterior, the first of equals, and its half set and class.
    pub fn choose(&self, row: Row) -> Result<(&Alignment, Tags)> {
        let (mut best, mut largest) = (0, f64::NEG_INFINITY);
        for (index, alignment) in self.alignments.iter().enumerate() {
            let posterior = row.number_or(alignment.posterior, 0.0)?;
            if posterior > largest {
                (best, largest) = (index, posterior);
            }
        }
        let alignment = &self.alignments[best];
        let mut class = alignment.class;
        if let Some(classes) = self.classes {
            let stated = row.item(classes, best)?;
            // An array that was never filled in numbers nothing.
            if class.is_none() || row.any(classes, |other| other != stated) {
                class = Some(stated as i32);
            }
        }
        let split = alignment
            .split
            .map(|split| row.item(split, 0))
            .transpose()?;
        let [half, class] =
            [split.map(|split| split as i32), class].map(|tag| Some(tag?.saturating_add(1)));
        Ok((alignment, Tags { half, class }))
    }

    pub fn remarks(&self, alignment: &Alignment, row: Row) -> u32 {
        let in_degrees = row.any(alignment.pose, |radians| radians.abs() > MANY_TURNS);
        let is_scaled = |scale| row.any(scale, |scale| scale != 0.0 && scale != 1.0);
        (u32::from(in_degrees) * self.in_degrees)
            | (u32::from(alignment.scale.is_some_and(is_scaled)) * self.scaled)
    }
}

impl Alignment {
    /// The fields of `slot`. For a class, `part` is its place among so many in the slot's arrays.
    fn find(
        files: &Joined,
        slot: &str,
        part: Option<(usize, usize)>,
        competes: bool,
        options: &ReadOptions,
    ) -> Result<Self> {
        // A fault in a row names the field by the label, which is the consensus's name for it.
        let find = |label: &'static str, items: usize, need: Option<Need>| {
            let field = &label[CONSENSUS.len() + 1..];
            let (name, label) = (
                format!("{slot}/{field}"),
                if part.is_some() { field } else { label },
            );
            let (index, parts) = part.unwrap_or((0, 1));
            let holds = FieldType::Parts { items, parts };
            let column = match need {
                Some(need) => Some(files.required_as(&name, label, holds, need)?),
                None => files.column_as(&name, label, holds)?,
            };
            Ok::<_, crate::Error>(column.map(|column| column.part(index, items)))
        };
        let needed = Some(Need::Reconstruction);
        let pose = find("alignments3D/pose", 3, needed)?.expect("it is required");
        let mut split = None;
        if options.halves || options.subset.is_some() || options.for_copy {
            split = match (find("alignments3D/split", 1, None)?, options.subset) {
                (Some(own), _) => Some(own),
                (None, Some(_)) => Some(files.required(
                    "alignments3D/split",
                    NUMBER,
                    Need::Setting(Setting::Subset),
                )?),
                (None, None) => files.column("alignments3D/split", NUMBER)?,
            };
        }
        Ok(Self {
            pose,
            shift: find("alignments3D/shift", 2, None)?,
            shift_pixel_size: find("alignments3D/psize_A", 1, None)?,
            split,
            posterior: if competes {
                find("alignments3D/class_posterior", 1, needed)?
            } else {
                None
            },
            scale: find("alignments3D/alpha", 1, None)?,
            class: None,
        })
    }

    pub fn rotation(&self, row: Row) -> Result<Mat3> {
        let pose = DVec3::from_array(row.items(self.pose)?);
        ensure!(
            pose.length() < 1e6,
            "{} is too large to be a rotation",
            self.pose.label
        );
        Ok(DMat3::from_quat(DQuat::from_scaled_axis(pose))
            .transpose()
            .as_mat3())
    }

    /// The shift in the images' pixels, whose size is given if it is known.
    pub fn shift_pixels(&self, row: Row, pixel_size_angstrom: Option<f64>) -> Result<[f32; 2]> {
        let Some(shift) = self.shift else {
            return Ok([0.0; 2]);
        };
        let sizes = row.known(self.shift_pixel_size)?.zip(pixel_size_angstrom);
        let scale = sizes.map_or(1.0, |(of_shift, of_images)| of_shift / of_images);
        Ok(row.items(shift)?.map(|pixels| (pixels * scale) as f32))
    }
}
