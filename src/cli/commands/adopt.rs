//! `--adopt`: a move that claudebox could not recognise by itself, or history back from the trash.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{Args, ValueHint};

use super::import::copy_into;
use super::run::{DryRun, Run, SEE_LIST};
use crate::claude::Base;
use crate::claude::entries::PROJECTS;
use crate::cli::context::Context;
use crate::cli::ui;
use crate::failure::Failure;
use crate::lifecycle::Claim;
use crate::os::path::resolve;
use crate::ownership::{choose, lookup};
use crate::resolve::{Choice, Target};
use crate::store::trash::Entry;
use crate::store::{Instance, PendingCopy};

#[derive(Args)]
pub struct Adopt {
    #[arg(value_hint = ValueHint::DirPath)]
    path_or_id: PathBuf,
    #[command(flatten)]
    dry_run: DryRun,
}

impl Run for Adopt {
    const ACTS_ON_ONE_INSTANCE: bool = true;

    fn run(self, choice: &Choice) -> Result<u8> {
        let cx = Context::load()?;
        let target = cx.target(choice)?;
        let sources = sources(&cx, &target, &self.path_or_id)?;
        if sources.is_empty() {
            let base = base_at(&cx, &cx.given_path(&self.path_or_id)?);
            let Some(base) = base else {
                let message =
                    format!("there is no other instance for {}, in the trash or out of it", self.path_or_id.display());
                bail!(Failure::general(message).hint(SEE_LIST));
            };
            return copy_into(&cx, &target, PendingCopy::Import(Some(base)), &self.dry_run);
        }
        for (source, _) in &sources {
            Claim::unused(&cx.store, &source.dir)?;
        }
        let mut code = 0;
        for (source, destination) in sources {
            let failed = copy_into(&cx, &destination, PendingCopy::Adopt(source.id), &self.dry_run)?;
            if failed == 0 && source.is_root_gone()? && Entry::at(&source.dir).is_none() {
                let goes = if self.dry_run.on { "would go" } else { "went" };
                ui::print(format!("Its project is gone, so that instance {goes} to the trash.\n"))?;
            }
            code |= failed;
        }
        Ok(code)
    }
}

/// The instances meant, each with the target that it goes into. An id means one; a path means one of
/// each name, which it keeps.
fn sources(cx: &Context, target: &Target, path_or_id: &Path) -> Result<Vec<(Instance, Target)>> {
    let own_dir = |target: &Target| choose::plan(cx.ws(), target).map(|plan| plan.wanted.dir);
    let own = own_dir(target)?;
    if let Some(dir) = lookup::by_id(cx.ws(), path_or_id)?.into_iter().find(|dir| *dir != own) {
        return Ok(vec![(Instance::load(&dir)?, target.clone())]);
    }
    let mut sources: Vec<(Instance, Target)> = Vec::new();
    for old in lookup::by_path(cx.ws(), &cx.given_path(path_or_id)?)? {
        let which = &old.record.which;
        let destination = target.named(which.name.clone(), which.temp);
        let is_wanted = target.which.name.is_none() || which.name == target.which.name;
        let is_taken = sources.iter().any(|(_, taken)| taken.which.name == which.name);
        if is_wanted && !is_taken && old.dir != own_dir(&destination)? {
            sources.push((old, destination));
        }
    }
    Ok(sources)
}

fn base_at(cx: &Context, dir: &Path) -> Option<Base> {
    let default = Base::default_in(&cx.store.home);
    let base = if resolve(dir) == resolve(default.dir()) { default } else { Base::custom(dir) };
    (dir.join(PROJECTS).is_dir() && !cx.store.holds_base(dir)).then_some(base)
}
