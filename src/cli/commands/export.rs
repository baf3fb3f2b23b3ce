//! `--export`: an instance's history, back to its base.

use anyhow::{Context as _, Result, bail};
use clap::Args;

use super::run::{DryRun, Run};
use crate::cli::context::Context;
use crate::cli::{events, ui};
use crate::launch::env::command_for;
use crate::ops::{choose, copies};
use crate::os::lock::{Access, Lock};
use crate::resolve::Choice;
use crate::store::{Instance, Key, MCP};
use crate::transfer::{ConfigDir, PathMap};
use crate::user_state::Merger;

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    dry_run: DryRun,
}

impl Run for Export {
    const ACTS_ON_ONE_INSTANCE: bool = true;

    fn run(self, choice: &Choice) -> Result<u8> {
        let cx = Context::load()?;
        let target = cx.target(choice)?;
        let dir = choose::plan(cx.ws(), &target)?.wanted.dir;
        let Some(_lock) = Lock::take(&dir, Access::Shared, &cx.store.budget)? else {
            bail!("{} has no instance to export", cx.short(&target.project.root));
        };
        let instance = Instance::load(&dir)?;
        if !self.dry_run.on {
            let merged = Merger::new(&cx.store).merge(&instance).context("cannot merge the user-wide state")?;
            merged.unparseable.into_iter().for_each(ui::warn);
        }
        let mut plan = copies::export(cx.ws(), &instance, ConfigDir::base_of(&target.which), PathMap::default());
        if instance.record.rules.isolates(MCP) {
            plan.exceptions.left.push((instance.state_file(), "its user-scope MCP servers are isolated"));
        }
        for other in cx.store.find(&[Key::Root(&instance.root)]) {
            if other.id != instance.id && other.record.which.has_same_base(&target.which) {
                ui::note(format_args!(
                    "this project has another instance: {} --export",
                    command_for(other.record.which.name.as_ref())
                ));
            }
        }
        let base = cx.short(target.base().dir());
        match self.dry_run.on {
            true => events::print_plan(&format!("Would copy to {base}"), plan),
            false => events::print_outcome(&format!("Copied to {base}"), &plan.apply(&cx.store.budget, &cx.progress)),
        }
    }
}
