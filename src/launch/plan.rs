//! Working out a launch. Nothing here writes.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::command::{Command, Request};
use crate::ops::Workspace;
use crate::ops::choose::{self, Preparation};
use crate::resolve::{Choice, Target};

pub struct LaunchPlan {
    pub request: Request,
    pub cwd: PathBuf,
    pub target: Target,
    /// What has to happen to the instance first. `None` for a launch on the base.
    pub preparation: Option<Preparation>,
    pub command: Command,
}

impl LaunchPlan {
    pub fn new(ws: Workspace, request: Request, cwd: &Path) -> Result<Self> {
        let target = Target::at(ws.resolver, ws.store, cwd, request.instance.as_ref().unwrap_or(&Choice::Usual))?;
        let preparation = request.instance.as_ref().map(|_| choose::plan(ws, &target)).transpose()?;
        let command = match &preparation {
            Some(preparation) => Command::in_instance(ws, &target, &request, &preparation.wanted)?,
            None => Command::on_base(ws, &target, &request),
        };
        Ok(Self { request, cwd: cwd.into(), target, preparation, command })
    }
}
