//! What is running: the open windows and the background sessions, each with what Claude says of it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use itertools::Itertools;

use crate::catalog;
use crate::claude::sessions::{self, Session};
use crate::claude::turns;
use crate::model::Name;
use crate::os::machine;
use crate::resolve::Head;
use crate::store::Store;
use crate::store::window::{Details, Window};

pub struct Activity {
    pub instance_dir: PathBuf,
    pub instance_name: Option<Name>,
    /// `None` for a background session.
    pub window: Option<Window>,
    /// Where Claude runs. For a background session, only the host and the folders are known.
    pub details: Details,
    /// Empty until Claude is past its first dialogs, and under `--exec`.
    pub session: Session,
}

impl Activity {
    pub fn started(&self) -> SystemTime {
        self.window.as_ref().map_or(Session::time(self.session.started_at), |window| window.started)
    }

    pub fn pid(&self) -> u32 {
        self.window.as_ref().map_or(self.session.pid, |window| window.pid)
    }

    /// False on another machine or in a container.
    pub fn is_checkable(&self) -> bool {
        self.window.as_ref().map_or(self.session.is_checkable(), |window| window.is_checkable)
    }

    /// Since when Claude has waited for the user, if it does.
    pub fn waiting_since(&self) -> Option<SystemTime> {
        let is_waiting = self.session.status.as_deref() == Some("waiting");
        is_waiting.then(|| self.status_since())
    }

    /// Whether Claude has finished its turn. With `shell`, a command that it started still runs.
    pub fn is_idle(&self) -> bool {
        matches!(self.session.status.as_deref(), Some("idle" | "shell"))
    }

    pub fn status_since(&self) -> SystemTime {
        self.session.status_since().unwrap_or(self.started())
    }

    /// What is checked out where Claude works, which after `--worktree` is not where it was launched.
    pub fn head(&self, home: &Path) -> Head {
        let cwd = if self.session.cwd.is_absolute() { &self.session.cwd } else { &self.details.cwd };
        if self.is_checkable() { Head::at(cwd, home) } else { Head::default() }
    }

    /// The conversation's title. While its transcript has none or cannot be read, the session's name.
    pub fn title(&self) -> Option<String> {
        let transcript = self.session.session_id.as_ref().and_then(|id| catalog::with_id(&self.instance_dir, id).pop());
        let title = transcript.and_then(|transcript| turns::title(&transcript.file).ok());
        title.filter(|title| !title.is_empty()).or_else(|| self.session.name.clone())
    }
}

/// Oldest first. A record that cannot be read is added to `warnings`, and its window is listed without it.
///
/// A window stays on record while a background session of its instance runs, so only the recorded windows'
/// instances are looked at.
pub fn all(store: &Store, warnings: &mut Vec<anyhow::Error>) -> io::Result<Vec<Activity>> {
    let mut all = Vec::new();
    for (id, windows) in &store.windows()?.into_iter().chunk_by(|window| window.instance) {
        all.extend(in_instance(store, &store.instance_dir(id), windows.collect(), warnings));
    }
    all.sort_by_key(Activity::started);
    Ok(all)
}

/// Pairs each of an instance's windows with the session that Claude has recorded for it.
fn in_instance(store: &Store, dir: &Path, windows: Vec<Window>, warnings: &mut Vec<anyhow::Error>) -> Vec<Activity> {
    let instance = store.instance_at(dir);
    let activity = |window, mut details: Details, session| {
        if let Some(instance) = &instance {
            details.root = instance.root.clone();
        }
        let instance_name = instance.as_ref().and_then(|instance| instance.record.key.name.clone());
        Activity { instance_dir: dir.into(), instance_name, window, details, session }
    };
    let live = sessions::live(dir, store.now).unwrap_or_else(|e| {
        warnings.push(e.into());
        Vec::new()
    });
    let (background, mut interactive): (Vec<_>, Vec<_>) = live.into_iter().partition(Session::is_background);

    let mut all = Vec::new();
    for session in background {
        let details = Details { host: machine::THIS.name.clone(), cwd: session.cwd.clone(), ..Details::default() };
        all.push(activity(None, details, session));
    }
    let window_pids: Vec<_> = windows.iter().map(|window| window.pid).collect();
    let mut without_session = Vec::new();
    for window in windows {
        let is_open = window.is_open(store.now);
        let details = window.details().unwrap_or_else(|e| {
            warnings.push(e);
            None
        });
        let details = details.unwrap_or_default();
        let same_process = interactive.iter().position(|session| session.pid == window.pid);
        // Started through `npx` or a script, Claude is a child of the window's process.
        let is_child = |session: &Session| !window_pids.contains(&session.pid) && session.cwd == details.cwd;
        match same_process.or_else(|| interactive.iter().position(is_child)) {
            Some(at) if is_open => all.push(activity(Some(window), details, interactive.remove(at))),
            _ => without_session.push((window, details, is_open)),
        }
    }

    // With `--tmux`, Claude starts again in a worktree under a tmux server. That session stands for the launch just
    // before it, whose own process only attaches, and may have ended.
    for session in interactive {
        let began = Session::time(session.started_at);
        let earlier = without_session.iter().enumerate().filter(|(_, (window, ..))| window.started <= began);
        let (Some(pane), Some((at, _))) = (session.tmux_pane(), earlier.max_by_key(|(_, (window, ..))| window.started))
        else {
            continue;
        };
        let (mut window, details, _) = without_session.remove(at);
        window.pid = session.pid;
        let details = Details { pane: Some(pane.into()), cwd: session.cwd.clone(), ..details };
        all.push(activity(Some(window), details, session));
    }
    for (window, details, _) in without_session.into_iter().filter(|&(.., is_open)| is_open) {
        all.push(activity(Some(window), details, Session::default()));
    }
    all
}
