//! `--resume ID --fork-session` of another project's conversation. The fork runs where it was typed.
//!
//! Claude can fork a transcript from any file. So it gets a copy that lasts as long as the window, and the conversation
//! itself stays its own project's alone.

use std::path::Path;

use anyhow::{Context, Result};

use super::command::ClaudeCommand;
use crate::catalog::{Place, TranscriptCopy};
use crate::claude::{args, records};
use crate::os::draft::Draft;
use crate::os::lines::Lines;
use crate::ownership::route::{Fork, Route};
use crate::resolve::{PathMap, Project, Target, Workspace, env};
use crate::store::Instance;
use crate::transfer::{ConfigDir, Rewriter};

/// `owner` is where the conversation would be resumed, and `here` where the fork was typed.
pub fn route(original: TranscriptCopy, owner: Target, here: Route) -> Route {
    let is_own_original = original.place.instance().is_none() && owner.project.root == here.target.project.root;
    if is_own_original && owner.key.has_same_base(&here.target.key) {
        return Route { resumed: Some(original), ..here };
    }
    Route { fork: Some(Fork { original, project: owner.project }), ..here }
}

/// Writes the copy into the window's folder, and has the command resume that file.
pub fn resume_a_copy(
    ws: Workspace,
    fork: &Fork,
    project: &Project,
    instance: &Instance,
    command: &mut ClaudeCommand,
) -> Result<()> {
    let original = &fork.original.transcript.file;
    let folder =
        command.env.path(env::WINDOW_DIR).context("the fork has no folder for its copy of the conversation")?;
    let copy = folder.join(original.file_name().unwrap_or_default());
    let from = match &*fork.original.place {
        Place::Instance(holder) => ConfigDir::instance(ws.store, holder),
        Place::Base(base) => ConfigDir::base_of(base),
    };
    // The fork replays the system prompt, which would have Claude save its memories in the other project.
    let mut map = PathMap::default();
    let own_key = project.memory_key();
    let began_in = records::origin(original)?.map(|origin| origin.cwd);
    for key in fork.project.claude_keys().iter().chain(&from.root).chain(&began_in) {
        map.redirect_memory(key, &own_key);
    }
    let mut rewriter = Rewriter::new(map, &from.known_as, &instance.dir);
    rewriter.leaves_output = true;
    write_copy(original, &copy, &rewriter)?;
    args::set_resumed(&mut command.args, &copy);
    Ok(())
}

fn write_copy(original: &Path, copy: &Path, rewriter: &Rewriter) -> std::io::Result<()> {
    let mut lines = Lines::open(original)?;
    let mut draft = Draft::new(copy, 0o600)?;
    while let Some(line) = lines.read()? {
        rewriter.record(line).write_to(&mut draft)?;
    }
    draft.create()
}
