//! `--windows --jump`: switching tmux to the next window that needs the user.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::activity::Activity;
use crate::commands::context::Context;
use crate::failure::Failure;
use crate::os::tmux::TmuxServer;
use crate::ui;

struct Pane<'a> {
    activity: &'a Activity,
    server: TmuxServer,
    id: &'a str,
}

/// Goes to the pane that has waited longest, or from one that waits to the next. With `idle_too`, the windows that
/// have finished their turn come after those that wait.
pub fn to_next(cx: &Context, activities: &[Activity], idle_too: bool) -> Result<()> {
    let waiting = activities
        .iter()
        .filter(|activity| activity.window.is_some() && activity.is_checkable())
        .filter(|activity| activity.waiting_since().is_some() || (idle_too && activity.is_idle()))
        .sorted_by_key(|activity| (activity.waiting_since().is_none(), activity.status_since()))
        .collect_vec();
    let Some(longest) = waiting.first() else { bail!("no window in tmux is waiting for you") };
    let panes = waiting.iter().copied().filter_map(Pane::of).collect_vec();
    let Some(first) = panes.first() else {
        let terminal = longest.details.tty.as_ref().map(|tty| format!(" on {}", tty.display())).unwrap_or_default();
        bail!("no window in tmux is waiting for you; {} waits outside it{terminal}", cx.short(&longest.details.root));
    };

    let inside = cx.resolver.env.get("TMUX").and_then(TmuxServer::named_by);
    let server = inside.as_ref().unwrap_or(&first.server);
    // A Claude that started its own tmux, with `--tmux`, has no socket on record.
    let mut reachable =
        panes.iter().filter(|pane| pane.server.socket.is_none() || pane.server == *server).collect_vec();
    if let Ok(current) = server.current_pane()
        && let Some(at) = reachable.iter().rposition(|pane| pane.id == current)
    {
        reachable.rotate_left(at + 1);
    }
    let mut cause = "it is on another tmux server".to_owned();
    let mut failed = first;
    // A pane may have gone while its Claude lives on.
    for pane in reachable {
        match server.select(pane.id) {
            Ok(()) if server.has_client()? => return Ok(server.switch_client(pane.id)?),
            Ok(()) => {
                ui::note(format_args!("cannot show {}: no terminal is attached to its tmux", pane.name(cx)));
                ui::hint(pane.attach_command());
                return Ok(());
            }
            Err(e) => (failed, cause) = (pane, e.to_string()),
        }
    }
    bail!(Failure::general(format!("cannot show {}: {cause}", failed.name(cx))).hint(failed.attach_command()))
}

impl<'a> Pane<'a> {
    fn of(activity: &'a Activity) -> Option<Self> {
        let server = TmuxServer { socket: activity.details.tmux_socket.clone() };
        Some(Self { activity, server, id: activity.details.pane.as_deref()? })
    }

    fn name(&self, cx: &Context) -> String {
        format!("pane {} of {}", self.id, cx.short(&self.activity.details.root))
    }

    fn attach_command(&self) -> String {
        let socket = self.server.socket.as_ref().map(|socket| format!(" -S {}", ui::quote(socket)));
        format!("tmux{} attach -t {}", socket.unwrap_or_default(), ui::quote(self.id))
    }
}
