//! Collecting what windows have changed. Only an instance with a window record can have changed, so the
//! cost follows the windows and not the instances.

use std::io;

use crate::claude::sessions::{self, Session};
use crate::store::window::Window;
use crate::store::{Instance, Store};
use crate::user_state::Merger;

/// The recorded windows, as [`from_windows`] found them.
#[derive(Default)]
pub struct Windows {
    /// Closed, with nothing more to give. The caller clears them.
    pub closed: Vec<Window>,
    /// Open, or closed with a background session or a merge outstanding.
    pub remaining: Vec<Window>,
}

/// Merges every instance that has a window record. `known` is one that has been read already.
pub fn from_windows(store: &Store, merger: &mut Merger, known: Option<&Instance>) -> io::Result<Windows> {
    let windows = store.windows()?;
    let mut ids: Vec<_> = windows.iter().map(|window| window.instance).collect();
    ids.dedup();
    // Which are closed is settled first: a window that closes later may write after our merge.
    let has_background_session = |window: &Window| {
        sessions::live(&store.instance_dir(window.instance), store.now)
            .map_or(true, |live| live.iter().any(Session::is_background))
    };
    let (mut remaining, mut closed): (Vec<_>, Vec<_>) =
        windows.into_iter().partition(|window| window.is_open(store.now) || has_background_session(window));

    let mut behind = Vec::new();
    for id in ids {
        let instance = match known {
            Some(known) if known.id == id => Some(known.clone()),
            _ if merger.is_untouched(id) => None,
            _ => Instance::load(&store.instance_dir(id)).ok(),
        };
        behind.extend(instance.filter(|instance| store.has_same_home(instance) && !merger.agrees(instance)));
    }
    for (failed, _) in merger.merge_all(behind.iter()) {
        // One record is enough to have the merge tried again.
        remaining.extend(closed.iter().position(|window| window.instance == failed).map(|at| closed.remove(at)));
    }
    Ok(Windows { closed, remaining })
}

/// Takes the windows and sessions whose process cannot be inspected from here as closed, and returns how
/// many windows those were.
pub fn clear_uncheckable(store: &Store) -> anyhow::Result<usize> {
    let mut merger = Merger::new(store);
    // What they changed is fetched while they are still on record.
    let mut windows = from_windows(store, &mut merger, None)?.remaining;
    windows.retain(|window| !window.is_checkable);
    for dir in store.instance_dirs()? {
        for session in sessions::live(&dir, store.now)?.iter().filter(|session| !session.is_checkable()) {
            crate::os::fs::remove(&session.file)?;
        }
    }
    windows.iter().try_for_each(Window::clear)?;
    Ok(windows.len())
}
