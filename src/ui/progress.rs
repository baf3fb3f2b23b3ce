//! A progress bar that shows only on a terminal, and only once the work has proved slow. The usual
//! crate for this links libm, which every launch would have to load.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use console::Term;

const PAUSE: Duration = Duration::from_millis(200);

/// Holds nothing off a terminal.
pub struct Progress(Option<Mutex<Bar>>);

struct Bar {
    doing: &'static str,
    total: u64,
    done: u64,
    due: Instant,
    is_drawn: bool,
}

impl Progress {
    pub fn new(doing: &'static str, total: u64) -> Self {
        let bar = || Bar { doing, total: total.max(1), done: 0, due: Instant::now() + PAUSE, is_drawn: false }.into();
        Self(Term::stderr().is_term().then(bar))
    }

    pub fn advance(&self, amount: u64) {
        let Some(Ok(mut bar)) = self.0.as_ref().map(Mutex::lock) else { return };
        bar.done = bar.total.min(bar.done + amount);
        if bar.due <= Instant::now() {
            let percent = (bar.done * 100 / bar.total) as usize;
            _ = Term::stderr().write_str(&format!("\r{} [{:25}] {percent}%", bar.doing, "#".repeat(percent / 4)));
            (bar.due, bar.is_drawn) = (Instant::now() + PAUSE, true);
        }
    }
}

impl Drop for Bar {
    fn drop(&mut self) {
        if self.is_drawn {
            _ = Term::stderr().clear_line();
        }
    }
}
