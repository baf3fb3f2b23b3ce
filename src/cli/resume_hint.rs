//! Saying where a conversation is, when `--resume` names one that is not here.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::context::Context;
use super::ui;
use crate::claude::entries::PROJECTS;
use crate::claude::records;
use crate::launch::env::command_for;
use crate::os::fs;
use crate::resolve::{Owner, Target};
use crate::store::Instance;

pub fn tell(cx: &Context, target: &Target, instance: &Instance, args: &[OsString]) {
    let id = crate::claude::args::resumed_id(args);
    let Some(id) = id.as_deref().filter(|id| find(&instance.dir, id).is_none()) else { return };
    let cwd_in = |config_dir: &Path| Some(records::origin(&find(config_dir, id)?).ok()??.cwd);
    let go_to = |dir: &Path| format!("cd {} && ", ui::quote(dir));

    let in_other = |other: Instance| {
        let cwd = cwd_in(&other.dir)?;
        let dir = if cwd.is_dir() { &cwd } else { &other.root };
        let reaches =
            dir.is_dir() && Target::usual(&cx.resolver, &cx.store, cx.resolver.project_at(dir)).base() == other.base();
        Some(match reaches {
            true => format!("{}{} --resume {id}", go_to(dir), command_for(other.record.which.name.as_ref())),
            false => format!("{} --adopt {}", command_for(target.which.name.as_ref()), other.id),
        })
    };
    if let Some(command) = cx.store.instances().into_iter().flatten().find_map(in_other) {
        ui::note(format_args!("that conversation is in another instance; to reach it: {command}"));
    } else if let Some(cwd) = cwd_in(target.base().dir()) {
        let command = match Owner::new(&cx.resolver, &target.project).owns(&cwd) {
            true => format!("{} --import", command_for(target.which.name.as_ref())),
            false => {
                format!("{}claudebox --plain --resume {id}", if cwd.is_dir() { go_to(&cwd) } else { String::new() })
            }
        };
        ui::note(format_args!(
            "that conversation is only in {}; to reach it: {command}",
            cx.short(target.base().dir())
        ));
    }
}

fn find(config_dir: &Path, id: &str) -> Option<PathBuf> {
    let folders = fs::entries(&config_dir.join(PROJECTS)).ok()?;
    folders.iter().map(|folder| folder.join(format!("{id}.jsonl"))).find(|file| file.exists())
}
