//! Collecting what windows have changed. Only an instance with a window record can have changed, so
//! the cost follows the windows and not the instances.

use std::io;

use super::Merger;
use crate::claude::sessions::{self, Session};
use crate::store::window::Window;

impl Merger<'_> {
    /// Merges every instance that has a window record, then clears the closed windows.
    pub fn merge_windows(&mut self) -> io::Result<()> {
        let store = &self.cx.store;
        let windows = store.windows()?;
        let (mut instances, mut closed) = (Vec::new(), Vec::new());
        // Which are closed is settled first: a window that closes later may write after our merge.
        for group in windows.chunk_by(|a, b| a.instance == b.instance) {
            let dir = store.instance_dir(group[0].instance);
            let ended: Vec<&Window> = group.iter().filter(|window| !window.is_open()).collect();
            let is_quiet = || sessions::live(&dir).is_ok_and(|live| !live.iter().any(Session::is_background));
            if !ended.is_empty() && is_quiet() {
                closed.push(ended);
            }
            instances.extend(store.instance_at(&dir));
        }
        let failed = self.merge_all(&instances);
        let mut outcome = Ok(());
        for ended in closed {
            // One record is enough to have a failed merge tried again.
            let retry = failed.iter().any(|(instance, _)| instance.id == ended[0].instance);
            for window in &ended[usize::from(retry)..] {
                outcome = outcome.and(window.clear());
            }
        }
        outcome
    }
}
