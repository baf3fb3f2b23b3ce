//! `--move`: a conversation that was begun in the wrong folder.

mod apply;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{Args, ValueHint};

use super::context::Context;
use super::events;
use super::run::{DryRun, Run};
use crate::claude::turns;
use crate::failure::{ExitStatus, Failure};
use crate::os::path::resolve;
use crate::resolve::{Choice, Target};
use crate::ui;

#[derive(Args)]
pub struct Move {
    /// A conversation's id, or the start of it
    #[arg(value_name = "ID")]
    id: String,
    /// The folder in which it is to go on; by default, the current one
    #[arg(value_hint = ValueHint::DirPath)]
    path: Option<PathBuf>,
    #[command(flatten)]
    dry_run: DryRun,
}

impl Run for Move {
    fn run(self, choice: &Choice) -> Result<ExitStatus> {
        let cx = Context::load()?;
        let cwd = resolve(&cx.given_path(self.path.as_deref().unwrap_or(Path::new(".")))?);
        if !cwd.is_dir() {
            bail!(Failure::general(format!("{} is not a folder", cwd.display())));
        }
        let target = Target::at(&cx.resolver, &cx.store, &cwd, choice)?.named(None, false);
        cx.warn_if_broken(&target);
        let departures = apply::plan(cx.ws(), &self.id, &target, &cwd)?;
        let Some(first) = departures.first().map(|it| &it.version.transcript) else {
            ui::print(format!("That conversation is in {} already.\n", cx.short(&cwd)))?;
            return Ok(ExitStatus::Success);
        };
        let id = first.id().unwrap_or_default();
        let title = ui::printable(turns::title(&first.file)?);
        let from = Vec::from_iter(BTreeSet::from_iter(departures.iter().map(|it| cx.short(&it.root)))).join(" and ");
        let what = format!("\"{title}\" from {from} to {}", cx.short(&cwd));
        if self.dry_run.on {
            ui::print(format!("Would move {what}\n"))?;
            return Ok(ExitStatus::Success);
        }
        let mut happened = Vec::new();
        let report = apply::apply(cx.ws(), id, &target, &cwd, &mut happened);
        events::tell(&cx, None, happened);
        events::tell_exceptions(&report?);
        ui::print(format!("Moved {what}\n"))?;
        Ok(ExitStatus::Success)
    }
}
