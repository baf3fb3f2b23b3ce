//! A progress bar that shows only on a terminal, and only once the work has proved slow.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

pub struct Progress(ProgressBar);

impl Progress {
    pub fn items(doing: &'static str, total: usize) -> Self {
        Self::new(doing, total as u64, "{msg} {wide_bar} {pos}/{len}")
    }

    pub fn bytes(doing: &'static str, total: u64) -> Self {
        Self::new(doing, total, "{msg} {wide_bar} {bytes}/{total_bytes}")
    }

    fn new(doing: &'static str, total: u64, template: &str) -> Self {
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::hidden());
        Self(bar.with_style(style).with_message(doing).with_finish(ProgressFinish::AndClear))
    }

    pub fn advance(&self, amount: u64) {
        if self.0.is_hidden() && self.0.elapsed() > Duration::from_millis(200) {
            self.0.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.0.inc(amount);
    }
}
