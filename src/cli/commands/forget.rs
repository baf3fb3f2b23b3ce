//! `--forget`, and `purge`, which is Claude's word for the same with Claude's flags.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{Args, ValueHint};

use super::run::{DryRun, Run, Yes};
use crate::catalog::Usage;
use crate::cli::context::Context;
use crate::cli::events;
use crate::cli::ui::{self, count};
use crate::failure::Failure;
use crate::os::path::resolve;
use crate::resolve::Choice;
use crate::store::trash::Entry;
use crate::tasks::forget;
use crate::tasks::forget::{Erasure, Projects};

#[derive(Args)]
pub struct Forget {
    #[arg(value_hint = ValueHint::DirPath)]
    path: PathBuf,
    #[command(flatten)]
    asking: Asking,
}

#[derive(Args)]
pub struct Purge {
    #[arg(value_hint = ValueHint::DirPath)]
    path: Option<PathBuf>,
    /// Every project
    #[arg(long, conflicts_with = "path")]
    all: bool,
    /// Ask before each item
    #[arg(short, long)]
    interactive: bool,
    #[command(flatten)]
    asking: Asking,
}

#[derive(Args)]
struct Asking {
    #[command(flatten)]
    dry_run: DryRun,
    #[command(flatten)]
    yes: Yes,
}

impl Run for Forget {
    fn run(self, _: &Choice) -> Result<u8> {
        let cx = Context::load()?;
        erase(&cx, Projects::Under(resolve(&cx.given_path(&self.path)?)), &self.asking, false)
    }
}

impl Run for Purge {
    fn run(self, _: &Choice) -> Result<u8> {
        let cx = Context::load()?;
        if self.all {
            return erase(&cx, Projects::All, &self.asking, self.interactive);
        }
        // Claude would offer a list. A script must not erase whichever project it happens to run in.
        if self.path.is_none() && self.asking.yes.on {
            bail!(Failure::usage("purge --yes needs a path, or --all"));
        }
        let path = resolve(&cx.given_path(self.path.as_deref().unwrap_or(Path::new(".")))?);
        let root = if path.is_dir() { cx.resolver.project_at(&path).natural_root } else { path };
        erase(&cx, Projects::At(root), &self.asking, self.interactive)
    }
}

fn erase(cx: &Context, projects: Projects, asking: &Asking, one_by_one: bool) -> Result<u8> {
    let (scope, mut plan) = forget::plan(cx.ws(), projects)?;
    let place = scope.projects.path().map_or("any project".into(), |path| cx.short(path));
    let lines: String = plan.erasures.iter().map(|erasure| format!("  {}\n", describe(cx, erasure))).collect();
    if !lines.is_empty() {
        ui::print(format!("To erase, for {place}:\n{lines}"))?;
    }
    for (path, why) in &plan.not_ours {
        ui::print(format!("Not ours to erase: {}: {why}\n", cx.short(path)))?;
    }
    plan.unreadable.iter().for_each(|e| ui::warn(format_args!("not searched: {e}")));
    if plan.erasures.is_empty() {
        let around = scope.projects.path().filter(|path| path.is_dir()).map(|path| cx.resolver.project_at(path).root);
        let failure = Failure::general(format!("there is nothing to erase for {place}"));
        bail!(match around.filter(|root| Some(root) != scope.projects.path()) {
            Some(root) => failure.hint(format!("it is a part of the project {}", cx.short(&root))),
            None => failure,
        });
    }
    if !asking.dry_run.on {
        let mut agreed = Vec::new();
        let all = format!("Erase {}? This cannot be undone.", count(plan.erasures.len(), "item"));
        if one_by_one {
            for erasure in plan.erasures {
                agreed.extend(asking.yes.confirm(&format!("Erase {}?", describe(cx, &erasure)))?.then_some(erasure));
            }
        } else if asking.yes.confirm(&all)? {
            agreed.append(&mut plan.erasures);
        }
        if agreed.is_empty() {
            bail!("nothing was erased");
        }
        events::tell(cx, None, forget::erase(cx.ws(), &scope, &agreed)?);
        let rest = "Files from --backup, and what Anthropic stores, are beyond reach.";
        ui::print(format!("Erased {}. {rest}\n", count(agreed.len(), "item")))?;
    }
    Ok((!plan.unreadable.is_empty()).into())
}

fn describe(cx: &Context, erasure: &Erasure) -> String {
    match erasure {
        Erasure::Files(path) => cx.short(path),
        Erasure::Leftover(path) => format!("{}, left by a run that was cut short", cx.short(path)),
        Erasure::Prompts { file, count: prompts, .. } => format!("{} in {}", count(*prompts, "prompt"), cx.short(file)),
        Erasure::Entries { file, paths } => {
            let paths: Vec<_> = paths.iter().map(|path| cx.short(path.as_ref())).collect();
            format!("the settings for {} in {}", paths.join(", "), cx.short(file))
        }
        Erasure::Instance(instance) => {
            let name = instance.record.which.name.as_deref().map(|name| format!(" ({name})")).unwrap_or_default();
            let trashed = if Entry::at(&instance.dir).is_some() { "trashed " } else { "" };
            let conversations = count(Usage::of(&instance.dir).conversations, "conversation");
            format!("the {trashed}instance {} of {}{name}, with {conversations}", instance.id, cx.short(&instance.root))
        }
    }
}
