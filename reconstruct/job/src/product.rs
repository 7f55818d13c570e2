//! The maps that a job has made, and the record of how it made them.

use std::path::PathBuf;

use cumirror_fourier::Map;

use crate::assessment::{Assessment, Reliability};
use crate::notice::Notice;
use crate::run::Run;

/// One map, and all that was made with it.
#[derive(Debug)]
pub struct Product {
    /// The index of the map's label, or 0 if there are no labels.
    pub group: usize,
    /// How many particles went into the map.
    pub particles: usize,
    /// The map of all those particles.
    pub map: Map,
    /// The map of each half set.
    pub halves: Option<[Map; 2]>,
    /// The map and each half, if those are cropped.
    pub uncropped: Vec<Map>,
    /// A mask of the job's own making.
    pub made_mask: Option<Map>,
    /// The FSC and all that follows from it, if the halves were compared.
    pub assessment: Option<Assessment>,
    /// How far a resolution of the halves can be trusted.
    pub reliability: Reliability,
    /// The notices that concern this map alone.
    pub notices: Vec<Notice>,
}

/// A job's description for its report. It holds only text, so a front end can store it.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// The table's name, or else a description of the particles.
    pub subject: String,
    /// What the labels are values of, if there are any.
    pub label_kind: String,
    /// Each setting's name and value.
    pub settings: Vec<(String, String)>,
    /// The job's notices, in the front end's words.
    pub notices: Vec<String>,
    /// The report's plot of viewing directions, as HTML.
    pub directions: String,
    /// The report's section on tilts, as HTML.
    pub tilts: String,
    /// The files that the job read, which no output may replace.
    pub inputs: Vec<PathBuf>,
}

/// What a line about the map of this label starts with.
pub fn label_prefix(kind: &str, labels: Option<&[String]>, group: usize) -> String {
    labels.map_or(String::new(), |labels| {
        format!("{kind} {}: ", labels[group])
    })
}

impl Record {
    /// The settings and notices that a run has given so far.
    pub fn of(run: &Run) -> Self {
        Self {
            settings: run.settings(),
            notices: Vec::from_iter(run.notices().iter().map(|notice| run.worded(notice))),
            ..Self::default()
        }
    }

    /// The same record, which still names its inputs after a change of the working folder.
    pub fn with_absolute_inputs(mut self) -> Self {
        for input in &mut self.inputs {
            *input = std::path::absolute(&input).unwrap_or(input.clone());
        }
        self
    }
}
