//! What arrives with a piece, but will not work as it did.

use std::io;
use std::path::Path;

use super::source::Piece;
use crate::claude::CONFIG_DIR;
use crate::claude::state::{self, StateFile};
use crate::commands::setup::{self, TextMap};
use crate::failure::Failure;
use crate::lifecycle::Event;
use crate::os::path::resolve;
use crate::resolve::Workspace;
use crate::store::Instance;
use crate::transfer::CopyPlan;

/// For history from a custom base that a plain launch will not find, or will run under another login.
pub fn about_base(ws: Workspace, piece: &Piece, into: &Instance) -> Option<Event> {
    let former = resolve(&piece.custom_base().filter(|dir| !ws.store.encloses(dir))?);
    let base = resolve(into.base().dir());
    let is_ruled = ws.resolver.config.settings_for(&into.root).base().is_some();
    let root = into.root.display();
    let failure = if base != former {
        let message = format!(
            "the history of {root} was on the base {}, and goes on under the login of {}",
            former.display(),
            base.display()
        );
        Failure::general(message).hint(format!(
            "to keep them apart: `claudebox --remove {}`, give the project a rule with that `base`, and restore again",
            into.id
        ))
    } else if !is_ruled && base != resolve(setup::usual_base(ws).dir()) {
        Failure::general(format!("the history of {root} stays with the base {}", base.display()))
            .hint(format!("a launch finds it where {CONFIG_DIR} or a rule names that base"))
    } else {
        return None;
    };
    Some(Event::Warning(failure.into()))
}

/// For each local or isolated server that `plan` adds with a path in it that has moved.
pub fn about_servers(piece: &Piece, plan: &CopyPlan, root: &Path) -> io::Result<Vec<Event>> {
    let mut holders: Vec<_> = plan.project_entries.values().cloned().collect();
    if let Some(file) = plan.from.private_servers.as_ref().filter(|_| plan.adds_servers) {
        holders.push(StateFile::read(file)?.parse()?.servers_as_text()?);
    }
    let map = TextMap::new(&piece.map.clone().into_renames(), &[] as &[&Path], root);
    let mut events = Vec::new();
    for holder in holders {
        let outdated =
            state::take_servers_if(&mut serde_json::from_str(&holder)?, |server| map.apply(server) != server);
        events.extend(outdated.iter().map(|name| {
            let message = format!("the MCP server {name} of {} names a path that has moved", root.display());
            Event::Warning(Failure::general(message).hint("add it again there, with `claudebox mcp add`").into())
        }));
    }
    Ok(events)
}
