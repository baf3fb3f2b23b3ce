//! A progress bar that shows only on a terminal, and only once the work has proved slow.

use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressDrawTarget, ProgressFinish, ProgressStyle};
use parking_lot::Mutex;

use super::print::note;
use crate::progress::Progress;

const SLOW: Duration = Duration::from_millis(200);

pub struct ProgressBar {
    bar: LazyLock<indicatif::ProgressBar>,
    /// Set from the start of the work until the bar appears.
    hidden_until: Mutex<Option<Instant>>,
}

impl Default for ProgressBar {
    fn default() -> Self {
        Self { bar: LazyLock::new(hidden_bar), hidden_until: Mutex::new(None) }
    }
}

fn hidden_bar() -> indicatif::ProgressBar {
    let style = ProgressStyle::with_template("{msg} [{bar:25}] {percent}%").expect("the template is valid");
    indicatif::ProgressBar::hidden().with_style(style.progress_chars("# ")).with_finish(ProgressFinish::AndClear)
}

impl Progress for ProgressBar {
    fn start(&self, doing: &'static str, total: u64) {
        self.finish();
        self.bar.reset();
        self.bar.set_length(total);
        self.bar.set_message(doing);
        *self.hidden_until.lock() = Some(Instant::now() + SLOW);
    }

    fn advance(&self, amount: u64) {
        if self.hidden_until.lock().take_if(|until| *until <= Instant::now()).is_some() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.inc(amount);
    }

    fn finish(&self) {
        *self.hidden_until.lock() = None;
        self.bar.finish_and_clear();
        self.bar.set_draw_target(ProgressDrawTarget::hidden());
    }

    fn waiting_for(&self, dir: &Path) {
        self.bar.suspend(|| note(format_args!("waiting for another claudebox to finish with {}", dir.display())));
    }
}
