//! Warnings about what a restore brings, but that will not work as it did.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::piece::Piece;
use crate::catalog;
use crate::claude::CONFIG_DIR;
use crate::claude::state::{self, StateFile};
use crate::commands::setup::{self, TextMap};
use crate::failure::Failure;
use crate::lifecycle::Event;
use crate::os::path::resolve;
use crate::resolve::Workspace;
use crate::store::{Instance, Store};
use crate::transfer::CopyPlan;

/// For history from a custom base that a plain launch will not find, or will run under another login.
pub fn about_base(ws: Workspace, piece: &Piece, into: &Instance) -> Option<Event> {
    let former = resolve(&piece.custom_base().filter(|dir| !ws.store.encloses(dir))?);
    let base = resolve(into.base().dir());
    let is_ruled = ws.resolver.config.settings_for(&into.root).base().is_some();
    let root = into.root.display();
    let failure = if base != former {
        let message = format!(
            "the history of {root} was in the config dir {}, and goes on under the login of {}",
            former.display(),
            base.display()
        );
        Failure::general(message).hint(format!(
            "to keep them apart: `claudebox --remove {}`, give the project a rule with that `base`, and restore again",
            into.id
        ))
    } else if !is_ruled && base != resolve(setup::usual_base(ws).dir()) {
        Failure::general(format!("the history of {root} stays with the config dir {}", base.display())).hint(format!(
            "to find it, launch with {CONFIG_DIR} set to that folder, or give the project a rule with that `base`"
        ))
    } else {
        return None;
    };
    Some(Event::Warning(failure.into()))
}

/// For each local or isolated server that `plan` adds with a path in it that has moved.
pub fn about_servers(piece: &Piece, plan: &CopyPlan, root: &Path) -> io::Result<Vec<Event>> {
    let mut holders: Vec<_> = plan.project_entries.lacking.values().cloned().collect();
    if plan.adds_servers
        && let Some(file) = &plan.from.private_servers
    {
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

/// The roots that this restore gives each conversation to, by its id.
pub type Placed = HashMap<String, HashSet<PathBuf>>;

/// For each instance that has a conversation which this restore gives only to other projects, as after an earlier restore
/// with another `--map`. That copy may have gone on, or have been adopted, so only the user can say whether it goes.
pub fn about_misplaced(store: &Store, placed: &Placed) -> Result<Vec<Event>> {
    let mut warnings = Vec::new();
    for instance in store.instances()?.iter().filter(|instance| store.has_same_home(instance)) {
        let transcripts = catalog::conversations_in(&instance.dir).into_iter().flatten();
        let places = transcripts.filter_map(|transcript| placed.get(transcript.id()?));
        let elsewhere: Vec<_> = places.filter(|roots| !roots.contains(&instance.root)).collect();
        let Some(root) = elsewhere.iter().copied().flatten().min() else { continue };
        let message = format!(
            "{} has a copy of {} of the conversations that this restore gives to {}",
            instance.root.display(),
            elsewhere.len(),
            root.display()
        );
        let hint = format!(
            "if an earlier --map put that there, trash all that it has with `claudebox --remove {}`, and restore again; \
             if you moved a conversation on the other machine, --move it here too",
            instance.id
        );
        warnings.push(Event::Warning(Failure::general(message).hint(hint).into()));
    }
    Ok(warnings)
}
