//! `--forget`, and `purge`, which is Claude's word for the same with Claude's flags. A plan lists every place that
//! has the subject, the user consents to that listing, and [`erase`] takes what was listed.

mod conversation;
mod erase;
mod extent;
mod plan;
mod projects;
mod remains;
mod traces;

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{Args, ValueHint};
use itertools::Itertools;

use super::context::Context;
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
use plan::{Erasure, ForgetPlan};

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
        forget(&cx, &subject, &self.asking, Questions::One)
    }
}

impl Run for Purge {
    fn run(self, _: &Choice) -> Result<ExitStatus> {
        let cx = super::run::with_history()?;
        let questions = if self.interactive { Questions::OnePerItem } else { Questions::One };
        if self.all {
            return forget(&cx, &Subject::Projects(Projects::All), &self.asking, questions);
        }
        // Claude would offer a list. A script must not erase whichever project it happens to run in.
        if self.path.is_none() && self.asking.yes.on {
            bail!(Failure::usage("purge --yes needs a path, or --all"));
        }
        let path = resolve(&cx.given_path(self.path.as_deref().unwrap_or(Path::new(".")))?);
        let root = if fs::is_dir(&path)? { cx.resolver.project_at(&path).natural_root } else { path };
        forget(&cx, &Subject::Projects(Projects::At(root)), &self.asking, questions)
    }
}

/// What is to be forgotten.
enum Subject {
    Projects(Projects),
    /// By its id, or the start of it.
    Conversation(String),
}

impl Subject {
    /// Writes nothing. Fails while the subject is in use.
    fn plan(&self, cx: &Context) -> Result<ForgetPlan> {
        match self {
            Self::Projects(projects) => projects::plan(cx, projects),
            Self::Conversation(id) => conversation::plan(cx.ws(), id),
        }
    }

    fn describe(&self, cx: &Context) -> String {
        match self {
            Self::Projects(projects) => projects.path().map_or("any project".into(), |path| cx.short(path)),
            Self::Conversation(id) => format!("the conversation {}", ui::printable(id)),
        }
    }

    fn nothing_to_erase(&self, cx: &Context) -> Failure {
        let failure = Failure::general(format!("there is nothing to erase for {}", self.describe(cx)));
        let Self::Projects(Projects::Under { folder: path, .. } | Projects::At(path)) = self else { return failure };
        let root = if path.is_dir() { cx.resolver.project_at(path).root } else { path.clone() };
        if root != *path {
            failure.hint(format!("it is a part of the project {}", cx.short(&root)))
        } else if records::is_conversation_id(path::name(path)) {
            failure.hint("to erase one conversation: claudebox --forget --conversation ID")
        } else {
            failure
        }
    }
}

fn forget(cx: &Context, subject: &Subject, asking: &Asking, questions: Questions) -> Result<ExitStatus> {
    let ForgetPlan { erasures, exceptions, remains } = subject.plan(cx)?;
    let lines: String = erasures.iter().map(|erasure| format!("  {}\n", describe(cx, erasure))).collect();
    print_list(&format!("To erase, for {}", subject.describe(cx)), &lines)?;
    for (path, why) in exceptions.left.iter().unique_by(|(path, _)| path) {
        ui::print(format!("Not ours to erase: {}: {why}\n", cx.short(path)))?;
    }
    if !exceptions.failures.is_empty() {
        exceptions.failures.iter().for_each(|e| ui::warn(format_args!("not searched: {e}")));
        let failure = Failure::general("nothing was erased, since what could not be searched may hold more");
        bail!(failure.hint("make it readable, or move it away, and run this again"));
    }
    if erasures.is_empty() {
        print_list("Still there", &remains)?;
        bail!(subject.nothing_to_erase(cx));
    }
    if asking.dry_run.on {
        print_list("Would stay", &remains)?;
        return Ok(ExitStatus::Success);
    }
    let mut consent = Consent::default();
    if questions == Questions::OnePerItem {
        for erasure in &erasures {
            let question = format!("Erase {}?", describe(cx, erasure));
            consent.ask([erasure.path().into()], || asking.yes.confirm(&question))?;
        }
    } else {
        let question = format!("Erase {}? This cannot be undone.", count(erasures.len(), "item"));
        consent.ask(erasures.iter().map(|erasure| erasure.path().into()), || asking.yes.confirm(&question))?;
    }
    if consent.is_empty() {
        bail!("nothing was erased");
    }
    events::tell(cx, None, erase::erase(cx.ws(), &erasures, subject.plan(cx)?, &consent)?);
    let items = count(erasures.iter().filter(|erasure| consent.covers(erasure.path())).count(), "item");
    ui::print(format!("Erased {items}. This does not erase files from --backup, or what Anthropic stores.\n"))?;
    print_list("Still there", &remains)?;
    Ok(ExitStatus::Success)
}

fn print_list(heading: &str, lines: &str) -> io::Result<()> {
    if lines.is_empty() { Ok(()) } else { ui::print(format!("{heading}:\n{lines}")) }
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
