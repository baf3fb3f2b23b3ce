//! One file per command: each gathers, then prints, and returns the exit code.

mod adopt;
mod doctor;
mod gc;
mod generate;
mod info;
mod list;
mod remove;
mod shim;
mod transfer;
mod windows;

use std::ffi::OsString;

use anyhow::Result;

use crate::cli::Tool;
use crate::context::{self, Context};
use crate::launch::program::Trail;
use crate::launch::{self, Program, Request};
use crate::target::{Choice, Target};
use crate::ui;

pub fn run(choice: &Choice, tool: Tool) -> Result<u8> {
    let here = |command: &dyn Fn(&Context, &Target) -> Result<u8>| {
        let cx = Context::load()?;
        command(&cx, &Target::here(&cx, choice)?)
    };
    match tool {
        Tool::Info(format) => here(&|cx, target| info::run(cx, target, format.json)),
        Tool::List(args) => list::run(&Context::load()?, &args),
        Tool::Windows(args) => windows::run(&Context::without_config()?, &args),
        Tool::Gc(args) => gc::run(&Context::load()?, &args),
        Tool::Remove { id } => remove::run(&Context::load()?, choice, id.as_deref()),
        Tool::Import(rehearsal) => here(&|cx, target| transfer::import(cx, target, rehearsal.dry_run)),
        Tool::Export(rehearsal) => here(&|cx, target| transfer::export(cx, target, rehearsal.dry_run)),
        Tool::Adopt { path_or_id, rehearsal } => {
            here(&|cx, target| adopt::run(cx, target, &path_or_id, rehearsal.dry_run))
        }
        Tool::Doctor(format) => doctor::run(Context::without_config()?, format.json),
        Tool::InstallShim => shim::run(&Context::without_config()?),
        Tool::Generate { what } => generate::run(what),
        Tool::Complete { what } => generate::values(&Context::load()?, what),
    }
}

/// `--help` and `--version`: ours, then Claude's if it is installed.
pub fn about(flag: OsString) -> Result<u8> {
    ui::print(if flag == "--help" { generate::help() } else { format!("claudebox {}\n", env!("CARGO_PKG_VERSION")) })?;
    let Ok(cx) = Context::load().inspect_err(|e| ui::warn(e)) else { return Ok(0) };
    if Trail::inherited(&cx.env).find(&cx).is_err() || context::cwd().is_err() {
        return Ok(0);
    }
    match launch::run(&cx, Request { instance: None, program: Program::Claude, args: vec![flag] })? {}
}
