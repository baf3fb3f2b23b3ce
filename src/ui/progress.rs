//! A progress bar that shows only on a terminal, and only once the work has proved slow. The usual
//! crate for this links libm, which every launch would have to load.

use std::cell::Cell;
use std::time::{Duration, Instant};

use console::Term;

const PAUSE: Duration = Duration::from_millis(200);

pub struct Progress {
    doing: &'static str,
    total: u64,
    done: Cell<u64>,
    /// When to draw next. `None` off a terminal.
    due: Cell<Option<Instant>>,
    is_drawn: Cell<bool>,
}

impl Progress {
    pub fn new(doing: &'static str, total: u64) -> Self {
        let due = Term::stderr().is_term().then(|| Instant::now() + PAUSE);
        Self { doing, total: total.max(1), done: 0.into(), due: due.into(), is_drawn: false.into() }
    }

    pub fn advance(&self, amount: u64) {
        self.done.set(self.total.min(self.done.get() + amount));
        if self.due.get().is_some_and(|due| due <= Instant::now()) {
            let percent = (self.done.get() * 100 / self.total) as usize;
            _ = Term::stderr().write_str(&format!("\r{} [{:25}] {percent}%", self.doing, "#".repeat(percent / 4)));
            self.due.set(Some(Instant::now() + PAUSE));
            self.is_drawn.set(true);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_drawn.get() {
            _ = Term::stderr().clear_line();
        }
    }
}
