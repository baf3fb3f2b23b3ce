//! Working out a launch. Nothing here writes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::env;
use super::find_claude::Program;
use crate::claude::args;
use crate::ops::Workspace;
use crate::ops::choose::{self, Preparation};
use crate::resolve::env::Env;
use crate::resolve::{Choice, Target};

/// What the command line asks for.
pub struct Request {
    /// `None` launches on the base.
    pub instance: Option<Choice>,
    pub program: Program,
    pub args: Vec<OsString>,
}

pub struct LaunchPlan {
    pub target: Target,
    pub cwd: PathBuf,
    /// `None` for a launch on the base.
    pub preparation: Option<Preparation>,
    pub env: Env,
    pub args: Vec<OsString>,
}

impl LaunchPlan {
    pub fn new(ws: Workspace, request: Request, cwd: &Path) -> Result<Self> {
        let Request { instance, program, mut args } = request;
        let target = Target::at(ws.resolver, ws.store, cwd, instance.as_ref().unwrap_or(&Choice::Usual))?;
        let preparation = instance.map(|_| choose::plan(ws, &target)).transpose()?;
        let env = match &preparation {
            Some(preparation) => env::in_instance(&ws.resolver.env, &target, &preparation.wanted.dir),
            None => env::on_base(&ws.resolver.env, &target),
        };
        if preparation.is_some() && program == Program::Claude && args::takes_flags_in_front(&args) {
            args.splice(..0, target.project.settings.args().iter().map(Into::into));
        }
        Ok(Self { target, cwd: cwd.into(), preparation, env, args })
    }
}
