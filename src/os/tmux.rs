//! Asking a tmux server which pane it shows, and making it show another.

use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;
use std::process::Command;

use super::path;

#[derive(Clone, PartialEq)]
pub struct TmuxServer {
    /// `None` leaves the choice to tmux.
    pub socket: Option<PathBuf>,
}

impl TmuxServer {
    /// The server that a value of `$TMUX` names, as `SOCKET,PID,SESSION`.
    pub fn named_by(variable: impl AsRef<OsStr>) -> Option<Self> {
        let socket = variable.as_ref().as_encoded_bytes().rsplitn(3, |&byte| byte == b',').last()?;
        if socket.is_empty() { None } else { Some(Self { socket: Some(path::from_bytes(socket.into())) }) }
    }

    /// The active pane of the session that we run in, or else of the one last used.
    pub fn current_pane(&self) -> io::Result<String> {
        self.run(&["display-message", "-p", "#{pane_id}"])
    }

    /// Makes `pane` the active pane of its session.
    pub fn select(&self, pane: &str) -> io::Result<()> {
        self.run(&["select-window", "-t", pane, ";", "select-pane", "-t", pane]).map(drop)
    }

    pub fn has_client(&self) -> io::Result<bool> {
        Ok(!self.run(&["list-clients"])?.is_empty())
    }

    /// Brings the pane's session onto the terminal.
    pub fn switch_client(&self, pane: &str) -> io::Result<()> {
        self.run(&["switch-client", "-t", pane]).map(drop)
    }

    fn run(&self, args: &[&str]) -> io::Result<String> {
        let mut tmux = Command::new("tmux");
        if let Some(socket) = &self.socket {
            tmux.arg("-S").arg(socket);
        }
        // With TMUX_PANE set, tmux takes the pane that runs claudebox for the current one.
        let output = tmux.args(args).env_remove("TMUX_PANE").output();
        let output = output.map_err(|e| io::Error::new(e.kind(), format!("cannot run tmux: {e}")))?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
        if !output.status.success() {
            return Err(io::Error::other(format!("tmux: {}", text(&output.stderr))));
        }
        Ok(text(&output.stdout))
    }
}
