//! Collecting what windows have changed. Only an instance with a window record can have changed, so the
//! cost follows the windows and not the instances.

use std::collections::BTreeSet;
use std::io;

use super::event::Event;
use crate::claude::sessions::{self, Session};
use crate::disposal::{self, Grounds};
use crate::os::lock::{Access, Lock, LockBudget};
use crate::sharing::refresh;
use crate::store::window::Window;
use crate::store::{Instance, Store};
use crate::user_state::Merger;

/// The recorded windows, as [`from_windows`] found them.
#[derive(Default)]
pub struct RecordedWindows {
    /// Closed, with nothing more to give. The caller clears them.
    pub closed: Vec<Window>,
    /// The instances of all the windows on record, as far as they are of this home.
    pub instances: Vec<Instance>,
    /// What they have changed in the shared set-up.
    pub events: Vec<Event>,
}

/// Merges every instance that has a window record, and fetches the files that it shares.
pub fn from_windows(store: &Store, merger: &mut Merger) -> io::Result<RecordedWindows> {
    let windows = store.windows()?;
    let mut ids: Vec<_> = windows.iter().map(|window| window.instance).collect();
    ids.dedup();
    // Which are closed is settled first: a window that closes later may write after our merge.
    let mut closed = closed_for_good(store, windows);

    let mut instances: Vec<_> = ids.iter().filter_map(|&id| store.instance_at(&store.instance_dir(id))).collect();
    instances.retain(|instance| store.has_same_home(instance));
    let mut failed: Vec<_> = merger.merge_all(instances.iter()).into_iter().map(|(id, _)| id).collect();
    let mut events = Vec::new();
    for instance in &instances {
        if refresh::may_have_news(instance).unwrap_or(false) && !share_files(store, &instance.dir, &mut events) {
            failed.push(instance.id);
        }
    }
    for failed in failed {
        // One record is enough to have the merge tried again.
        if let Some(at) = closed.iter().position(|window| window.instance == failed) {
            closed.remove(at);
        }
    }
    Ok(RecordedWindows { closed, instances, events })
}

/// The closed windows, the earliest first, less those that a session may have outlived. Of such, one record for each
/// account is enough to tell whose the session may be, and to come back to it.
fn closed_for_good(store: &Store, windows: Vec<Window>) -> Vec<Window> {
    let pids: Vec<_> = windows.iter().map(|window| window.pid).collect();
    // With `--tmux`, Claude starts again under a tmux server, and goes on there when the window has closed.
    let has_no_window =
        |session: &Session| session.is_background() || (session.tmux_pane().is_some() && !pids.contains(&session.pid));
    let mut closed: Vec<_> = windows.into_iter().filter(|window| !window.is_open(store.now)).collect();
    closed.sort_by_key(|window| window.started);
    for id in closed.iter().map(|window| window.instance).collect::<BTreeSet<_>>() {
        if sessions::live(&store.instance_dir(id), store.now).map_or(true, |live| live.iter().any(has_no_window)) {
            let account = |window: &Window| window.details().ok().flatten().map(|details| details.account);
            let mut accounts = BTreeSet::new();
            closed.retain(|window| window.instance != id || !accounts.insert(account(window)));
        }
    }
    closed
}

/// Returns false if it is to be tried again.
fn share_files(store: &Store, dir: &std::path::Path, events: &mut Vec<Event>) -> bool {
    let Ok(lock) = Lock::take(dir, Access::Shared, &LockBudget::none()) else { return false };
    let instance =
        lock.as_ref().and_then(|_| Instance::load(dir).ok()).filter(|instance| store.has_same_home(instance));
    let Some(instance) = instance.filter(|instance| instance.base().dir().exists()) else { return true };
    let (changes, error) = refresh::refresh(store, &instance).into_parts();
    events.extend(changes.into_iter().map(Event::Shared));
    error.is_none()
}

/// Takes the windows and sessions whose process cannot be inspected from here as closed, and returns how
/// many windows those were.
pub fn clear_uncheckable(store: &Store) -> anyhow::Result<usize> {
    let mut merger = Merger::new(store);
    // What they changed is fetched while they are still on record.
    from_windows(store, &mut merger)?;
    let mut windows = store.windows()?;
    windows.retain(|window| !window.is_checkable && window.is_open(store.now));
    for dir in store.instance_dirs()? {
        for session in sessions::live(&dir, store.now)?.iter().filter(|session| !session.is_checkable()) {
            disposal::delete(store, &session.file, Grounds::Derived)?;
        }
    }
    windows.iter().try_for_each(Window::clear)?;
    Ok(windows.len())
}
