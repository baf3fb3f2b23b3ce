//! A progress bar that shows only on a terminal, and only once the work has proved slow. indicatif links
//! libm, which every launch would have to load; `docs/performance.md` has the cost.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use console::Term;
use parking_lot::Mutex;

use super::print::note;
use crate::progress::Progress;

#[derive(Default)]
pub struct ProgressBar {
    done: Arc<AtomicU64>,
    /// The thread draws until the sender is dropped.
    drawing: Mutex<Option<(Sender<()>, JoinHandle<()>)>>,
}

impl Progress for ProgressBar {
    fn start(&self, doing: &'static str, total: u64) {
        self.finish();
        self.done.store(0, Relaxed);
        let (done, (running, stop)) = (Arc::clone(&self.done), mpsc::channel());
        let draw = move || {
            let mut is_drawn = false;
            while stop.recv_timeout(Duration::from_millis(200)) == Err(RecvTimeoutError::Timeout) {
                let percent = (done.load(Relaxed).min(total) * 100 / total.max(1)) as usize;
                let bar = format!("\r{doing} [{:25}] {percent}%", "#".repeat(percent / 4));
                is_drawn = Term::stderr().write_str(&bar).is_ok();
            }
            if is_drawn {
                _ = Term::stderr().clear_line();
            }
        };
        let thread = Term::stderr().is_term().then(|| thread::Builder::new().spawn(draw).ok()).flatten();
        *self.drawing.lock() = thread.map(|thread| (running, thread));
    }

    fn advance(&self, amount: u64) {
        self.done.fetch_add(amount, Relaxed);
    }

    fn finish(&self) {
        if let Some((running, thread)) = self.drawing.lock().take() {
            drop(running);
            _ = thread.join();
        }
    }

    fn waiting_for(&self, dir: &Path) {
        note(format_args!("waiting for another claudebox to finish with {}", dir.display()));
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        self.finish();
    }
}
