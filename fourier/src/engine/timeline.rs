//! Where the time of a run goes.

use std::time::{Duration, Instant};

/// Consecutive stages of a run.
pub struct Timeline {
    last: Instant,
    stages: Vec<(&'static str, Duration)>,
}

impl Timeline {
    pub fn start() -> Self {
        Self {
            last: Instant::now(),
            stages: Vec::new(),
        }
    }

    /// Counts the time since the last mark towards `stage`.
    pub fn mark(&mut self, stage: &'static str) {
        self.mark_at(stage, Instant::now());
    }

    /// Counts the time from the last mark until `end` towards `stage`.
    pub fn mark_at(&mut self, stage: &'static str, end: Instant) {
        let spent = end - std::mem::replace(&mut self.last, end);
        match self.stages.iter_mut().find(|(name, _)| *name == stage) {
            Some((_, total)) => *total += spent,
            None => self.stages.push((stage, spent)),
        }
    }

    pub fn spent_on(&self, stage: &str) -> Duration {
        let of_stage = self.stages.iter().filter(|(name, _)| *name == stage);
        of_stage.map(|&(_, spent)| spent).sum()
    }

    pub fn into_stages(self) -> Vec<(&'static str, Duration)> {
        self.stages
    }
}
