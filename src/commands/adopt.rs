//! `--adopt`: a move that claudebox could not recognise by itself, or history back from the trash.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::{Args, ValueHint};

use super::import::copy_into;
use super::run::{DryRun, PATH_OR_INSTANCE, Run};
use crate::catalog;
use crate::claude::entries::PROJECTS;
use crate::claude::{Base, folder};
use crate::failure::{ExitStatus, Failure};
use crate::lifecycle::{self, adopt};
use crate::model::FolderId;
use crate::os::fs;
use crate::os::path::resolve;
use crate::ownership::lookup::{self, SEE_LIST};
use crate::ownership::{choose, rules};
use crate::resolve::{Choice, ExtraCopy};
use crate::store::PendingCopy;
use crate::ui;

#[derive(Args)]
pub struct Adopt {
    /// A project's folder or former path, a config dir, or an instance's id from --list
    #[arg(value_name = PATH_OR_INSTANCE, value_hint = ValueHint::DirPath)]
    path_or_id: PathBuf,
    #[command(flatten)]
    dry_run: DryRun,
}

impl Run for Adopt {
    fn run(self, choice: &Choice) -> Result<ExitStatus> {
        let cx = super::run::with_history()?;
        let target = cx.target(choice)?;
        let sources = lookup::to_adopt(cx.ws(), &target, &cx.path_or_id(&self.path_or_id)?)?;
        if sources.is_empty() {
            let dir = cx.given_path(&self.path_or_id)?;
            let folders = catalog::folders(target.base().dir(), |name| folder::is_under(name, &folder::stem(&dir)))?;
            if !folders.is_empty() && !dir.try_exists()? {
                let extra = ExtraCopy { former_root: Some(resolve(&dir)), ..PendingCopy::Import(None).into() };
                return copy_into(&cx, &target, extra, &self.dry_run);
            }
            if !fs::is_dir(&dir.join(PROJECTS))? || cx.store.encloses(&dir) {
                let message =
                    format!("there is no other history for {}, in the trash or out of it", self.path_or_id.display());
                bail!(Failure::general(message).hint(SEE_LIST));
            }
            let base = Base::at(&dir, &cx.store.home);
            return copy_into(&cx, &target, PendingCopy::Import(Some(base)).into(), &self.dry_run);
        }
        let dirs: Vec<_> = sources.iter().map(|(source, _)| source.dir.clone()).collect();
        lifecycle::check_unused(&cx.store, &dirs)?;
        let mut status = ExitStatus::Success;
        for (source, destination) in sources {
            // At the same root, other rules are the user's own edit.
            let given = if source.root == destination.project.root {
                source.record.given.clone()
            } else {
                rules::to_pass_on(cx.ws(), &source)
            };
            let goes_to_trash = !source.is_in_trash()
                && adopt::fate(cx.ws(), &source, &choose::plan(cx.ws(), &destination)?.wanted)?.is_some();
            let copy =
                PendingCopy::Adopt { id: source.id, folder: Some(FolderId::of(&fs_err::metadata(&source.dir)?)) };
            let copied = copy_into(&cx, &destination, ExtraCopy { given, ..copy.into() }, &self.dry_run)?;
            if copied == ExitStatus::Success && goes_to_trash {
                let goes = if self.dry_run.on { "would go" } else { "went" };
                ui::print(format!("No other project here uses that instance, so it {goes} to the trash.\n"))?;
            }
            status = status.and(copied);
        }
        Ok(status)
    }
}
