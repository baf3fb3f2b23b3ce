//! Saying where a conversation is, when `--resume` names one that is not here.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::claude::entries::PROJECTS;
use crate::claude::records;
use crate::context::Context;
use crate::history::Owner;
use crate::os::fs;
use crate::store::instance::Instance;
use crate::target::{Target, command_for};
use crate::ui;

pub fn hint(cx: &Context, target: &Target, instance: &Instance, args: &[OsString]) {
    let Some(id) = resumed_id(args).filter(|id| find(&instance.dir, id).is_none()) else { return };
    let cwd_in = |config_dir: &Path| Some(records::origin(&find(config_dir, id)?).ok()??.cwd);
    let go_to = |dir: &Path| format!("cd {} && ", ui::quote(dir));

    let in_other = |other: Instance| {
        let cwd = cwd_in(&other.dir)?;
        let dir = if cwd.is_dir() { &cwd } else { &other.root };
        let reaches = dir.is_dir() && Target::usual(cx, cx.project_at(dir)).base == other.meta.base;
        Some(match reaches {
            true => format!("{}{} --resume {id}", go_to(dir), command_for(other.meta.name.as_ref())),
            false => format!("{} --adopt {}", command_for(target.name.as_ref()), other.id),
        })
    };
    if let Some(command) = cx.store.instances().into_iter().flatten().find_map(in_other) {
        ui::note(format_args!("that conversation is in another instance; to reach it: {command}"));
    } else if let Some(cwd) = cwd_in(target.base.dir()) {
        let command = match Owner::new(cx, &target.project).owns(&cwd) {
            true => format!("{} --import", command_for(target.name.as_ref())),
            false => {
                format!("{}claudebox --plain --resume {id}", if cwd.is_dir() { go_to(&cwd) } else { String::new() })
            }
        };
        ui::note(format_args!("that conversation is only in {}; to reach it: {command}", cx.short(target.base.dir())));
    }
}

fn resumed_id(args: &[OsString]) -> Option<&str> {
    let mut args = args.iter().take_while(|arg| *arg != "--").map(|arg| arg.to_str().unwrap_or_default());
    let flag = args.find(|arg| matches!(*arg, "-r" | "--resume") || arg.starts_with("--resume="))?;
    flag.strip_prefix("--resume=").or_else(|| args.next()).filter(|id| uuid::Uuid::try_parse(id).is_ok())
}

fn find(config_dir: &Path, id: &str) -> Option<PathBuf> {
    let folders = fs::entries(&config_dir.join(PROJECTS)).ok()?;
    folders.iter().map(|folder| folder.join(format!("{id}.jsonl"))).find(|file| file.exists())
}
