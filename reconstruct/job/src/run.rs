//! The link between a job and the front end that started it.

use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use cumirror_formats::Outputs;
use cumirror_fourier::{Engine, Error, Observer, Ranks, memory};

use crate::notice::Notice;
use crate::wording::{Spelling, as_field};

/// What a job has to tell while it runs.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// The name of one of its settings, and its value.
    Setting(&'a str, &'a str),
    /// A [`Notice`], in the front end's words.
    Notice(&'a str),
    /// A time or an estimate, for those who tune a run.
    Detail(&'a str),
    /// Work begins on this many of what the plural noun names.
    Started(usize, &'static str),
    /// This many of them are done.
    Advanced(usize),
    /// That work has ended, in success or not.
    Ended,
}

/// What a job needs of its caller. An [`Engine`] alone is a front end that shows nothing.
pub trait FrontEnd: Sync {
    /// The engine, which may have to be waited for.
    fn engine(&self) -> Result<Engine>;

    /// Is told that the job will not ask for the engine again. A process that ends with the job can
    /// close its GPUs now, while the last files are written.
    fn engine_no_longer_needed(&self) {}

    /// The engine on whose threads files and curves are worked on, if not on rayon's global ones.
    fn pool(&self) -> Option<Engine> {
        self.engine().ok()
    }

    /// How options are named in messages.
    fn spelling(&self) -> Spelling {
        as_field
    }

    /// Is told each event, from any thread.
    fn show(&self, _event: Event<'_>) {}

    /// Is asked often. `true` ends the job, with no output written.
    fn is_cancelled(&self) -> bool {
        false
    }

    /// The processes that share the job.
    fn ranks(&self) -> &dyn Ranks {
        &()
    }

    /// How many of them share this machine's memory.
    fn processes_on_machine(&self) -> usize {
        1
    }

    /// Is told how much host memory the job is about to take.
    fn expect_memory(&self, _bytes: u64) {}

    /// Calls `prepare`. A program does so in a way that lets a signal remove the drafts.
    fn guard(&self, prepare: &mut dyn FnMut() -> Result<Outputs>) -> Result<Outputs> {
        prepare()
    }

    /// What was typed to start the job, for the report.
    fn command_line(&self) -> Option<String> {
        None
    }
}

impl FrontEnd for Engine {
    fn engine(&self) -> Result<Engine> {
        Ok(self.clone())
    }
}

/// One use of a front end, which remembers the settings and notices for the report.
pub struct Run<'a> {
    front_end: &'a dyn FrontEnd,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    settings: Vec<(String, String)>,
    notices: Vec<Notice>,
    notices_shown: usize,
}

impl<'a> Run<'a> {
    /// A run that has said nothing yet.
    pub fn new(front_end: &'a dyn FrontEnd) -> Self {
        let log = Mutex::default();
        Self { front_end, log }
    }

    /// The front end that it was made with.
    pub fn front_end(&self) -> &'a dyn FrontEnd {
        self.front_end
    }

    /// The engine, once it is ready.
    pub fn engine(&self) -> Result<Engine> {
        self.front_end.engine()
    }

    /// Whether this process writes the results, of all that share the job.
    pub fn is_first_rank(&self) -> bool {
        self.front_end.ranks().rank() == 0
    }

    /// Does `work` on the front end's threads.
    pub fn compute<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        match self.front_end.pool() {
            Some(engine) => engine.install(work),
            None => rayon::scope(|_| work()),
        }
    }

    /// Fails unless this process can take that much more of the host's memory.
    pub fn require_memory(&self, bytes: u64) -> Result<()> {
        let processes = self.front_end.processes_on_machine();
        Ok(memory::require_host(bytes, processes)?)
    }

    /// Fails if the front end wants the job to stop.
    pub fn check_cancelled(&self) -> Result<()> {
        match self.front_end.is_cancelled() {
            true => Err(Error::Cancelled.into()),
            false => Ok(()),
        }
    }

    /// States one of the run's settings.
    pub fn setting(&self, name: &str, value: impl Display) {
        let value = value.to_string();
        self.front_end.show(Event::Setting(name, &value));
        self.log().settings.push((name.to_owned(), value));
    }

    /// States a time or an estimate.
    pub fn detail(&self, line: impl Display) {
        self.front_end.show(Event::Detail(&line.to_string()));
    }

    /// Keeps a notice, unless it has been given already.
    pub fn notice(&self, notice: impl Into<Notice>) {
        let (notice, mut log) = (notice.into(), self.log());
        if !log.notices.contains(&notice) {
            log.notices.push(notice);
        }
    }

    /// Shows the new notices together, so that they do not get lost among the settings.
    pub fn show_notices(&self) {
        let mut log = self.log();
        for notice in &log.notices[log.notices_shown..] {
            self.front_end.show(Event::Notice(&self.worded(notice)));
        }
        log.notices_shown = log.notices.len();
    }

    /// Drops the notices that an earlier run has shown.
    pub(crate) fn forget_notices(&self, shown: &[Notice]) {
        let mut log = self.log();
        let already = log.notices_shown;
        let new = log.notices.split_off(already);
        (log.notices).extend(new.into_iter().filter(|notice| !shown.contains(notice)));
    }

    /// A notice in the front end's words.
    pub fn worded(&self, notice: &Notice) -> String {
        notice.worded(self.front_end.spelling())
    }

    /// The settings stated so far.
    pub fn settings(&self) -> Vec<(String, String)> {
        self.log().settings.clone()
    }

    /// The notices given so far.
    pub fn notices(&self) -> Vec<Notice> {
        self.log().notices.clone()
    }

    /// Starts counting towards `total` of what the plural `noun` names.
    pub(crate) fn progress(&self, total: usize, noun: &'static str) -> Progress<'_> {
        self.front_end.show(Event::Started(total, noun));
        Progress {
            run: self,
            before: 0,
            share: total,
        }
    }

    /// An observer that counts nothing. It asks whether to stop, and keeps the notices.
    pub(crate) fn cancellation(&self) -> impl Observer {
        struct Cancellation<'a>(&'a Run<'a>);
        impl Observer for Cancellation<'_> {
            fn is_cancelled(&self) -> bool {
                self.0.front_end.is_cancelled()
            }

            fn notice(&self, notice: &cumirror_fourier::Notice) {
                self.0.notice(notice);
            }
        }
        Cancellation(self)
    }

    fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Passes the engine's progress on, until it is dropped.
pub struct Progress<'a> {
    run: &'a Run<'a>,
    /// How many were done before the call that is being followed, and how many it stands for.
    before: usize,
    share: usize,
}

impl Progress<'_> {
    /// From here on, follows a call that does `share` of the total, after `before` others.
    pub fn follow_part(&mut self, before: usize, share: usize) {
        (self.before, self.share) = (before, share);
    }
}

impl Observer for Progress<'_> {
    /// Under MPI the first rank's progress through its share stands for that of all.
    fn advanced(&self, done: usize, total: usize) {
        let done = self.before + done * self.share / total.max(1);
        self.run.front_end.show(Event::Advanced(done));
    }

    fn is_cancelled(&self) -> bool {
        self.run.front_end.is_cancelled()
    }

    fn notice(&self, notice: &cumirror_fourier::Notice) {
        self.run.notice(notice);
        self.run.show_notices();
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.run.front_end.show(Event::Ended);
    }
}
