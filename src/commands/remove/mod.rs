//! `--remove`.

mod apply;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueHint};

use super::context::Context;
use super::events;
use super::run::{PATH_OR_INSTANCE, Run};
use crate::failure::ExitStatus;
use crate::resolve::Choice;
use crate::ui;
use apply::Removed;

#[derive(Args)]
pub struct Remove {
    /// A project's folder, or an instance's id from --list
    #[arg(value_name = PATH_OR_INSTANCE, value_hint = ValueHint::DirPath)]
    path_or_id: Option<PathBuf>,
}

impl Run for Remove {
    const ACTS_ON_ONE_INSTANCE: bool = true;

    fn run(self, choice: &Choice) -> Result<ExitStatus> {
        let cx = Context::load()?;
        let dirs = cx.instances_meant(choice, self.path_or_id.as_deref())?;
        for Removed { root, name, id, events } in apply::run(cx.ws(), &dirs)? {
            events::tell(&cx, None, events);
            let project = cx.short(&root);
            let named = name.as_deref().map(|name| format!(" {name}")).unwrap_or_default();
            ui::print(format!(
                "Moved {project}'s instance{named} to the trash. To get its history back: claudebox --adopt {id}\n"
            ))?;
        }
        Ok(ExitStatus::Success)
    }
}
