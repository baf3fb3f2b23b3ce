//! What is running: the open windows and the background sessions, each with what Claude says of it.

use std::io;

use crate::claude::sessions;
use crate::claude::sessions::Session;
use crate::model::Id;
use crate::store::Store;
use crate::store::window::{Details, Window};

pub struct Activity {
    pub instance: Id,
    /// `None` for a background session.
    pub window: Option<Window>,
    /// Of the window, or of one that may have started the background session.
    pub details: anyhow::Result<Details>,
    /// `None` until Claude is past its first dialogs, and under `--exec`.
    pub session: Option<Session>,
}

/// A background session keeps its window on record, so only those windows' instances are looked at.
pub fn all(store: &Store) -> io::Result<Vec<Activity>> {
    let (mut all, mut recorded) = (Vec::new(), store.windows()?);
    while let Some(instance) = recorded.last().map(|window| window.instance) {
        let windows = recorded.split_off(recorded.partition_point(|window| window.instance != instance));
        let live = sessions::live(&store.instance_dir(instance), store.now).unwrap_or_default();
        let (background, mut interactive): (Vec<_>, Vec<_>) = live.into_iter().partition(Session::is_background);
        for session in background {
            let details = Ok(Details { cwd: session.cwd.clone(), ..Details::default() });
            all.push(Activity { instance, window: None, details, session: Some(session) });
        }
        let pids: Vec<_> = windows.iter().map(|window| window.pid).collect();
        for window in windows.into_iter().filter(|window| window.is_open(store.now)) {
            let details = window.details().map(Option::unwrap_or_default);
            // Started through `npx` or a script, Claude is a child of the window's process.
            let is_child = |session: &Session| {
                !pids.contains(&session.pid) && details.as_ref().is_ok_and(|it| it.cwd == session.cwd)
            };
            let its_own = interactive.iter().position(|session| session.pid == window.pid);
            let session = its_own.or_else(|| interactive.iter().position(is_child)).map(|at| interactive.remove(at));
            all.push(Activity { instance, window: Some(window), details, session });
        }
    }
    Ok(all)
}
