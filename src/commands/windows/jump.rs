//! `--windows --jump`: switching tmux to the next window that needs the user.

use std::{io, ptr};

use super::activity::Activity;
use crate::os::tmux::TmuxServer;

pub struct Pane<'a> {
    pub activity: &'a Activity,
    pub server: TmuxServer,
    pub id: &'a str,
}

pub enum Jump<'a> {
    Done {
        /// One that has waited longer, and is out of reach.
        passed_over: Option<&'a Activity>,
    },
    NobodyWaits,
    /// This one has waited longest, and none of those that wait is in tmux.
    NotInTmux(&'a Activity),
    /// The pane is selected, but no terminal is attached to its server.
    Detached(Pane<'a>),
    /// The pane is selected, but the user is in another tmux server.
    OnAnotherServer(Pane<'a>),
    Failed(Pane<'a>, io::Error),
}

/// Goes to the window that has waited longest, or from one that waits to the next. With `idle_too`, those
/// that have finished their turn come after them. `ours` is the server that we run in, whose panes come first.
pub fn to_next<'a>(activities: &'a [Activity], idle_too: bool, ours: Option<&TmuxServer>) -> Jump<'a> {
    let mut wanted: Vec<_> = activities
        .iter()
        .filter(|activity| activity.window.is_some() && activity.is_checkable())
        .filter(|activity| activity.waiting_since().is_some() || (idle_too && activity.is_idle()))
        .collect();
    let turn = |activity: &Activity| (activity.waiting_since().is_none(), activity.status_since());
    wanted.sort_by_key(|activity| turn(activity));
    let mut panes: Vec<_> = wanted.iter().copied().filter_map(Pane::of).collect();
    if panes.iter().any(|pane| pane.is_reachable_from(ours)) {
        panes.retain(|pane| pane.is_reachable_from(ours));
    }
    let mut out_of_reach = wanted.clone();
    out_of_reach.retain(|activity| !panes.iter().any(|pane| ptr::eq(pane.activity, *activity)));
    if let Some(current) = panes.iter().rposition(Pane::is_current) {
        panes.rotate_left(current + 1);
    }
    // A pane may have gone while its Claude lives on.
    let mut first_failure = None;
    for pane in panes {
        match pane.server.select(pane.id) {
            Ok(()) => {
                let longest = out_of_reach.into_iter().min_by_key(|activity| turn(activity));
                let passed_over = longest.filter(|activity| turn(activity) < turn(pane.activity));
                return pane.show(ours, passed_over);
            }
            Err(e) => {
                out_of_reach.push(pane.activity);
                first_failure = first_failure.or(Some(Jump::Failed(pane, e)));
            }
        }
    }
    first_failure.or(wanted.first().copied().map(Jump::NotInTmux)).unwrap_or(Jump::NobodyWaits)
}

impl<'a> Pane<'a> {
    fn of(activity: &'a Activity) -> Option<Self> {
        let server = TmuxServer { socket: activity.details.tmux_socket.clone() };
        Some(Self { activity, server, id: activity.details.pane.as_deref()? })
    }

    fn is_reachable_from(&self, ours: Option<&TmuxServer>) -> bool {
        self.server.socket.is_none() || ours.is_none_or(|ours| *ours == self.server)
    }

    fn is_current(&self) -> bool {
        self.server.current_pane().is_ok_and(|current| current == self.id)
    }

    fn show(self, ours: Option<&TmuxServer>, passed_over: Option<&'a Activity>) -> Jump<'a> {
        if !self.is_reachable_from(ours) {
            return Jump::OnAnotherServer(self);
        }
        match self.server.has_client() {
            Ok(true) => self
                .server
                .switch_client(self.id)
                .map_or_else(|e| Jump::Failed(self, e), |()| Jump::Done { passed_over }),
            Ok(false) => Jump::Detached(self),
            Err(e) => Jump::Failed(self, e),
        }
    }
}
