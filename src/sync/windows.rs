//! Collecting what windows have changed. Only an instance with a window record can have changed, so
//! the cost follows the windows and not the instances.

use std::io;

use super::Merger;
use crate::claude::sessions::{self, Session};
use crate::store::window::Window;

impl Merger<'_> {
    /// Merges every instance that has a window record, and returns the windows that can now be cleared.
    pub fn merge_windows(&mut self) -> io::Result<Vec<Window>> {
        let store = &self.cx.store;
        let mut windows = store.windows()?;
        let mut instances: Vec<_> = windows.iter().map(|window| window.instance).collect();
        instances.dedup();

        // Which are closed is settled first: a window that closes later may write after our merge.
        let is_quiet = |window: &Window| {
            sessions::live(&store.instance_dir(window.instance))
                .is_ok_and(|live| !live.iter().any(Session::is_background))
        };
        windows.retain(|window| !window.is_open() && is_quiet(window));
        for (failed, _) in self.merge_all(instances.into_iter()) {
            // One record is enough to have the merge tried again.
            if let Some(kept) = windows.iter().position(|window| window.instance == failed) {
                windows.remove(kept);
            }
        }
        Ok(windows)
    }
}
