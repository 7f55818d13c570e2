//! Progress through the particles: a bar on a terminal, and a line now and then in a log.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use cumirror_fourier::{Notice, Observer};
use indicatif::{
    HumanCount, HumanDuration, ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle,
};

use super::console::{Console, to_stderr};

const TEMPLATE: &str = "{wide_bar:.cyan/blue} {human_pos}/{human_len} {prefix}, {rate}, {eta} left";
const SECONDS_BETWEEN_LINES: u64 = 10;

/// Counts particles from any thread. The bar is cleared when this is dropped.
pub struct Progress<'a> {
    console: Mutex<&'a mut Console>,
    bar: ProgressBar,
    /// When the next plain line is due, in seconds from the start. `None` where there are none.
    next_line: Option<AtomicU64>,
}

impl<'a> Progress<'a> {
    /// Starts counting towards `total` of what the plural `noun` names.
    pub fn new(total: usize, noun: &'static str, console: &'a mut Console) -> Self {
        let target = if console.is_quiet() {
            ProgressDrawTarget::hidden()
        } else {
            ProgressDrawTarget::stderr()
        };
        let style = ProgressStyle::with_template(TEMPLATE)
            .expect("the template is well formed")
            .with_key(
                "rate",
                |state: &ProgressState, out: &mut dyn std::fmt::Write| {
                    let _ = write!(out, "{}/s", HumanCount(state.per_sec() as u64));
                },
            );
        let plain = !console.is_quiet() && !io::stderr().is_terminal();
        Self {
            bar: ProgressBar::with_draw_target(Some(total as u64), target)
                .with_style(style)
                .with_prefix(noun),
            next_line: plain.then(|| AtomicU64::new(SECONDS_BETWEEN_LINES)),
            console: Mutex::new(console),
        }
    }
}

impl Observer for Progress<'_> {
    fn notice(&self, notice: &Notice) {
        let mut console = self.console.lock().unwrap_or_else(PoisonError::into_inner);
        console.notice(notice);
        self.bar.suspend(|| console.print_notices());
    }

    /// Under MPI the first rank's progress through its share stands for that of all.
    fn advanced(&self, done: usize, total: usize) {
        let all = self.bar.length().unwrap_or_default();
        self.bar.set_position(done as u64 * all / total as u64);
        let Some(next_line) = &self.next_line else {
            return;
        };
        let now = self.bar.elapsed().as_secs();
        let postpone = |due| (now >= due).then_some(now + SECONDS_BETWEEN_LINES);
        if next_line
            .fetch_update(Ordering::Relaxed, Ordering::Relaxed, postpone)
            .is_ok()
        {
            to_stderr(format_args!(
                "{} of {} {}, {}/s, {} left",
                HumanCount(self.bar.position()),
                HumanCount(self.bar.length().unwrap_or_default()),
                self.bar.prefix(),
                HumanCount(self.bar.per_sec() as u64),
                HumanDuration(self.bar.eta()),
            ));
        }
    }
}

impl Drop for Progress<'_> {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
