//! Which of an instance's conversations a running Claude may still write to.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use super::instance::Instance;
use super::layout::Store;
use super::window::Window;
use crate::claude::records;
use crate::claude::sessions::{self, Session};
use crate::os::fs::Optional;

pub struct OpenConversations {
    ids: HashSet<String>,
    /// The start of the earliest window or session that has not said which conversation it has.
    unknown_since: Option<SystemTime>,
}

impl OpenConversations {
    pub fn of(store: &Store, instance: &Instance) -> io::Result<Self> {
        if instance.is_in_trash() {
            return Ok(Self { ids: HashSet::new(), unknown_since: None });
        }
        let mut windows = store.windows()?;
        windows.retain(|window| window.instance == instance.id && window.is_open(store.now));
        Ok(Self::new(sessions::live(&instance.dir, store.now)?, windows))
    }

    pub fn in_base(store: &Store, dir: &Path) -> io::Result<Self> {
        Ok(Self::new(sessions::live(dir, store.now)?, Vec::new()))
    }

    fn new(sessions: Vec<Session>, mut windows: Vec<Window>) -> Self {
        windows.retain(|window| !sessions.iter().any(|it| it.pid == window.pid && it.session_id.is_some()));
        let unnamed = sessions.iter().filter(|it| it.session_id.is_none()).map(|it| Session::time(it.started_at));
        let unknown_since = windows.iter().map(Window::opened).chain(unnamed).min();
        Self { ids: sessions.into_iter().filter_map(|session| session.session_id).collect(), unknown_since }
    }

    pub fn includes(&self, transcript: &Path) -> io::Result<bool> {
        let Some(metadata) = fs_err::metadata(transcript).optional()? else { return Ok(false) };
        let written = metadata.modified()?;
        Ok(records::conversation_id(transcript).is_some_and(|id| self.ids.contains(id))
            || self.unknown_since.is_some_and(|since| written >= since))
    }
}
