//! `--forget`, and `purge`, which is Claude's word for the same with Claude's flags.

mod conversation;
mod erase;
mod extent;
mod plan;
mod traces;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{Args, ValueHint};
use itertools::Itertools;

use super::context::{self, Context};
use super::events;
use super::run::{DryRun, Run, Yes};
use crate::catalog::Footprint;
use crate::claude::records;
use crate::disposal::Consent;
use crate::failure::{ExitStatus, Failure};
use crate::os::fs;
use crate::os::path::{self, resolve};
use crate::ownership::Projects;
use crate::resolve::Choice;
use crate::ui::{self, count};
use erase::Subject;
use plan::{Erasure, Remains};

#[derive(Args)]
pub struct Forget {
    #[arg(value_hint = ValueHint::DirPath, required_unless_present = "conversation")]
    path: Option<PathBuf>,
    /// Erase only this conversation, given by its id or the start of it
    #[arg(long, value_name = "ID", conflicts_with = "path")]
    conversation: Option<String>,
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

#[derive(Clone, Copy, PartialEq)]
enum Questions {
    One,
    OnePerItem,
}

impl Run for Forget {
    fn run(self, _: &Choice) -> Result<ExitStatus> {
        let cx = super::run::with_history()?;
        let subject = match self.path {
            Some(path) => Subject::Projects(Projects::under(resolve(&cx.given_path(&path)?))),
            None => Subject::Conversation(self.conversation.unwrap_or_default()),
        };
        erase(&cx, &subject, &self.asking, Questions::One)
    }
}

impl Run for Purge {
    fn run(self, _: &Choice) -> Result<ExitStatus> {
        let cx = super::run::with_history()?;
        let questions = if self.interactive { Questions::OnePerItem } else { Questions::One };
        if self.all {
            return erase(&cx, &Subject::Projects(Projects::All), &self.asking, questions);
        }
        // Claude would offer a list. A script must not erase whichever project it happens to run in.
        if self.path.is_none() && self.asking.yes.on {
            bail!(Failure::usage("purge --yes needs a path, or --all"));
        }
        let path = resolve(&cx.given_path(self.path.as_deref().unwrap_or(Path::new(".")))?);
        let root = if fs::is_dir(&path)? { cx.resolver.project_at(&path).natural_root } else { path };
        erase(&cx, &Subject::Projects(Projects::At(root)), &self.asking, questions)
    }
}

fn erase(cx: &Context, subject: &Subject, asking: &Asking, questions: Questions) -> Result<ExitStatus> {
    let cwd = context::cwd().ok();
    let plan = erase::plan(cx.ws(), subject, cwd.as_deref())?;
    let path = if let Subject::Projects(projects) = subject { projects.path() } else { None };
    let place = match subject {
        Subject::Projects(_) => path.map_or("any project".into(), |it| cx.short(it)),
        Subject::Conversation(id) => format!("the conversation {}", ui::printable(id)),
    };
    let lines: String = plan.erasures.iter().map(|erasure| format!("  {}\n", describe(cx, erasure))).collect();
    if !lines.is_empty() {
        ui::print(format!("To erase, for {place}:\n{lines}"))?;
    }
    for (path, why) in &plan.not_ours {
        ui::print(format!("Not ours to erase: {}: {why}\n", cx.short(path)))?;
    }
    if !plan.unreadable.is_empty() {
        plan.unreadable.iter().for_each(|e| ui::warn(format_args!("not searched: {e}")));
        bail!(
            Failure::general("nothing was erased, since what could not be searched may hold more")
                .hint("make it readable, or move it away, and run this again")
        );
    }
    if plan.erasures.is_empty() {
        print_remains(cx, "Still there", &plan.remains)?;
        let around = path.filter(|path| path.is_dir()).map(|path| cx.resolver.project_at(path).root);
        let failure = Failure::general(format!("there is nothing to erase for {place}"));
        bail!(match around.filter(|root| Some(root.as_path()) != path) {
            Some(root) => failure.hint(format!("it is a part of the project {}", cx.short(&root))),
            None if path.is_some_and(|path| records::is_conversation_id(path::name(path))) => {
                failure.hint("to erase one conversation: claudebox --forget --conversation ID")
            }
            None => failure,
        });
    }
    if asking.dry_run.on {
        print_remains(cx, "Would stay", &plan.remains)?;
        return Ok(ExitStatus::Success);
    }
    let mut consent = Consent::default();
    if questions == Questions::OnePerItem {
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
    let erased = erase::erase(cx.ws(), subject, cwd.as_deref(), &plan.erasures, &consent)?;
    events::tell(cx, None, erased.events);
    let rest = "This does not erase files from --backup, or what Anthropic stores.";
    ui::print(format!("Erased {}. {rest}\n", count(erased.items, "item")))?;
    print_remains(cx, "Still there", &plan.remains)?;
    Ok(ExitStatus::Success)
}

fn print_remains(cx: &Context, heading: &str, remains: &Remains) -> Result<()> {
    let config = cx.resolver.config.file.as_deref().map(|file| cx.short(file)).unwrap_or_default();
    let mut lines = String::new();
    for rule in &remains.rules {
        lines += &format!("  the rule for {}, at {config}:{}\n", cx.short(&rule.path), rule.line);
    }
    for layer in &remains.layers {
        lines += &format!("  the layer {}\n", cx.short(layer));
    }
    for base in &remains.bases {
        lines += &format!("  the base {}, with its login and set-up\n", cx.short(base));
    }
    for name in &remains.accounts {
        lines += &format!("  the login of the account {name}; to delete it: claudebox --accounts --remove {name}\n");
    }
    if !lines.is_empty() {
        ui::print(format!("{heading}:\n{lines}"))?;
    }
    Ok(())
}

fn describe(cx: &Context, erasure: &Erasure) -> String {
    match erasure {
        Erasure::Files { path, .. } if records::conversation_id(path).is_some() => {
            format!("the conversation in {}", cx.short(path))
        }
        Erasure::Files { path, .. } => cx.short(path),
        Erasure::Leftover(path) => format!("{}, left by a run that was cut short", cx.short(path)),
        Erasure::Prompts { file, lines } => format!("{} in {}", count(lines.len(), "prompt"), cx.short(file)),
        Erasure::Entries { file, paths } => {
            let paths = paths.iter().map(|path| cx.short(path.as_ref())).join(", ");
            format!("the settings for {paths} in {}", cx.short(file))
        }
        Erasure::Instance(instance) => {
            let name = instance.record.key.name.as_deref().map(|name| format!(" ({name})")).unwrap_or_default();
            let trashed = if instance.is_in_trash() { "trashed " } else { "" };
            let conversations = count(Footprint::of(&instance.dir).conversations, "conversation");
            format!("the {trashed}instance {} of {}{name}, with {conversations}", instance.id, cx.short(&instance.root))
        }
    }
}
