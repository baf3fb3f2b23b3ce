//! `--help` and `--version`: ours, then Claude's if it is installed.

use anyhow::Result;

use super::context::{self, Context};
use super::{generate, launching, ui};
use crate::launch::{ExecChain, Program, Request};

pub fn help() -> Result<u8> {
    ui::print(generate::help())?;
    claudes("--help")
}

pub fn version() -> Result<u8> {
    ui::print(format!("claudebox {}\n", env!("CARGO_PKG_VERSION")))?;
    claudes("--version")
}

fn claudes(flag: &str) -> Result<u8> {
    let Ok(cx) = Context::load().inspect_err(|e| ui::warn(e)) else { return Ok(0) };
    if ExecChain::inherited(&cx.resolver.env).find(&cx.resolver).is_err() || context::cwd().is_err() {
        return Ok(0);
    }
    match launching::run(&cx, Request { instance: None, program: Program::Claude, args: vec![flag.into()] })? {}
}
