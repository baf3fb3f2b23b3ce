//! A progress bar that shows only on a terminal, and only once the work has proved slow. The usual
//! crate for this links libm, which every launch would have to load.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use console::Term;

pub struct Progress {
    done: Arc<AtomicU64>,
    /// It draws until the sender is dropped.
    painter: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Progress {
    pub fn new(doing: &'static str, total: u64) -> Self {
        let (done, (running, stop)) = (Arc::<AtomicU64>::default(), mpsc::channel());
        let seen = Arc::clone(&done);
        let paint = move || {
            let mut is_drawn = false;
            while stop.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                let percent = (seen.load(Relaxed).min(total) * 100 / total.max(1)) as usize;
                let bar = format!("\r{doing} [{:25}] {percent}%", "#".repeat(percent / 4));
                is_drawn = Term::stderr().write_str(&bar).is_ok();
            }
            if is_drawn {
                _ = Term::stderr().clear_line();
            }
        };
        let thread = Term::stderr().is_term().then(|| thread::Builder::new().spawn(paint).ok()).flatten();
        Self { done, painter: thread.map(|thread| (running, thread)) }
    }

    pub fn advance(&self, amount: u64) {
        if self.painter.is_some() {
            self.done.fetch_add(amount, Relaxed);
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((running, thread)) = self.painter.take() {
            drop(running);
            _ = thread.join();
        }
    }
}
