//! `--forget`, and `purge`, which is Claude's word for the same with Claude's flags.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{Args, ValueHint};

use super::run::{DryRun, Run, Yes};
use crate::catalog::Footprint;
use crate::cli::context::{self, Context};
use crate::cli::events;
use crate::cli::ui::{self, count};
use crate::disposal::Consent;
use crate::failure::Failure;
use crate::os::path::resolve;
use crate::ownership::Projects;
use crate::resolve::Choice;
use crate::tasks::forget;
use crate::tasks::forget::Erasure;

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
        erase(&cx, Projects::under(resolve(&cx.given_path(&self.path)?)), &self.asking, false)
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
    let cwd = context::cwd().ok();
    let plan = forget::plan(cx.ws(), &projects, cwd.as_deref())?;
    let place = projects.path().map_or("any project".into(), |path| cx.short(path));
    let lines: String = plan.erasures.iter().map(|erasure| format!("  {}\n", describe(cx, erasure))).collect();
    if !lines.is_empty() {
        ui::print(format!("To erase, for {place}:\n{lines}"))?;
    }
    for (path, why) in &plan.not_ours {
        ui::print(format!("Not ours to erase: {}: {why}\n", cx.short(path)))?;
    }
    if !plan.unreadable.is_empty() {
        plan.unreadable.iter().for_each(|e| ui::warn(format_args!("not searched: {e}")));
        bail!(Failure::general("nothing was erased, since that may hold more").hint("mend it, and run this again"));
    }
    if plan.erasures.is_empty() {
        let around = projects.path().filter(|path| path.is_dir()).map(|path| cx.resolver.project_at(path).root);
        let failure = Failure::general(format!("there is nothing to erase for {place}"));
        bail!(match around.filter(|root| Some(&**root) != projects.path()) {
            Some(root) => failure.hint(format!("it is a part of the project {}", cx.short(&root))),
            None => failure,
        });
    }
    if asking.dry_run.on {
        return Ok(0);
    }
    let mut consent = Consent::default();
    if one_by_one {
        for erasure in &plan.erasures {
            consent
                .ask([erasure.path().into()], || asking.yes.confirm(&format!("Erase {}?", describe(cx, erasure))))?;
        }
    } else {
        let question = format!("Erase {}? This cannot be undone.", count(plan.erasures.len(), "item"));
        consent.ask(plan.erasures.iter().map(|erasure| erasure.path().into()), || asking.yes.confirm(&question))?;
    }
    if consent.is_empty() {
        bail!("nothing was erased");
    }
    let erased = forget::erase(cx.ws(), &projects, cwd.as_deref(), &consent)?;
    events::tell(cx, None, erased.events);
    let rest = "Files from --backup, and what Anthropic stores, are beyond reach.";
    ui::print(format!("Erased {}. {rest}\n", count(erased.items, "item")))?;
    if erased.left > 0 && !one_by_one {
        bail!(
            Failure::general(format!("{} came after the listing", count(erased.left, "item"))).hint("run this again")
        );
    }
    Ok(0)
}

fn describe(cx: &Context, erasure: &Erasure) -> String {
    match erasure {
        Erasure::Files { path, .. } => cx.short(path),
        Erasure::Leftover(path) => format!("{}, left by a run that was cut short", cx.short(path)),
        Erasure::Prompts { file, count: prompts, .. } => format!("{} in {}", count(*prompts, "prompt"), cx.short(file)),
        Erasure::Entries { file, paths } => {
            let paths: Vec<_> = paths.iter().map(|path| cx.short(path.as_ref())).collect();
            format!("the settings for {} in {}", paths.join(", "), cx.short(file))
        }
        Erasure::Instance(instance) => {
            let name = instance.record.key.name.as_deref().map(|name| format!(" ({name})")).unwrap_or_default();
            let trashed = if instance.is_in_trash() { "trashed " } else { "" };
            let conversations = count(Footprint::of(&instance.dir).conversations, "conversation");
            format!("the {trashed}instance {} of {}{name}, with {conversations}", instance.id, cx.short(&instance.root))
        }
    }
}
