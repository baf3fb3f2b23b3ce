//! Putting what happened, and what a copy would do, into words.

use std::path::Path;

use itertools::Itertools;

use super::context::Context;
use crate::catalog::Sweep;
use crate::claude::Base;
use crate::claude::entries::SETTINGS;
use crate::claude::settings::SWEEP_KEY;
use crate::failure::{ExitStatus, Failure};
use crate::launch::env::command_for;
use crate::lifecycle::Event;
use crate::model::Name;
use crate::ownership::Likeness;
use crate::ownership::offers::Offer;
use crate::sharing::change::SharedChange;
use crate::transfer::{CopyPlan, Item, Report};
use crate::ui::{self, count};

const KEEP_HISTORY: &str = "claudebox --keep-history";

/// Tells the user, on stderr, what happened to the instance of this `name`.
pub fn tell(cx: &Context, name: Option<&Name>, events: Vec<Event>) {
    for event in events {
        match event {
            Event::Restored => ui::note("brought this project's history back from the trash"),
            Event::HandedOver { conversations, to } => {
                ui::note(format_args!(
                    "moved {} to {}, where /cd had gone",
                    count(conversations, "conversation"),
                    cx.short(&to)
                ));
            }
            Event::NotHandedOver { conversation, went_to, stays_in } => {
                let (went_to, stays_in) = (cx.short(&went_to), cx.short(&stays_in));
                ui::note(format_args!(
                    "/cd took a conversation to {went_to}, which has moved since, so it stays in {stays_in}"
                ));
                ui::hint(format_args!("to give it to another project: claudebox --move {conversation} PATH"));
            }
            Event::Followed { from, report, is_news, is_finished } => {
                if report.has_history() || (is_news && report.failures.is_empty()) {
                    let later = if is_finished { "" } else { "; a later launch will fetch the rest" };
                    ui::note(format_args!("followed this project's history from {}{later}", cx.short(&from)));
                }
                tell_losses(cx, name, &from, &report, is_finished);
            }
            Event::WorktreesNeedRepair(worktrees) => {
                let paths = worktrees.iter().map(ui::quote).join(" ");
                ui::hint(format_args!(
                    "its worktrees moved too; so that Claude can enter them: git worktree repair {paths}"
                ));
            }
            Event::Offer(offer) => ui::note(offer_text(cx, name, &offer)),
            Event::SweepIsNear { sweep, conversations } => ui::note(format_args!(
                "Claude will soon delete {} here, at {} days old; to keep history: {KEEP_HISTORY}",
                count(conversations, "conversation"),
                sweep.days()
            )),
            Event::Shared(change) => tell_shared(cx, &change),
            Event::Warning(error) => {
                ui::warn(&error);
                if let Some(hint) = error.downcast_ref::<Failure>().and_then(|failure| failure.hint.as_ref()) {
                    ui::hint(hint);
                }
            }
            Event::Copied { from, report, is_silent, .. } => {
                if report.has_history() && !is_silent {
                    ui::note(format_args!("imported this project's history: {}", summary(&report)));
                }
                tell_losses(cx, name, &from, &report, !report.is_worth_retrying);
            }
        }
    }
}

fn tell_shared(cx: &Context, change: &SharedChange) {
    let installed =
        |what: String| ui::note(format_args!("moved what was installed inside Claude to {what}, for all projects"));
    match change {
        SharedChange::Moved(entry) => installed(cx.short(entry)),
        SharedChange::MovedInPart { moved, rest } => {
            let more = if moved.len() > 3 { format!(" and {} more", moved.len() - 3) } else { String::new() };
            installed(moved.iter().take(3).map(|file| cx.short(file)).join(", ") + &more);
            ui::hint(format_args!(
                "the other files in {} stay with that project, since they may hold its data",
                cx.short(rest)
            ));
        }
        SharedChange::Edited { file, earlier } => {
            ui::note(format_args!(
                "saved a change that was made inside Claude to {}, for all projects",
                cx.short(file)
            ));
            if let Some(earlier) = earlier {
                ui::hint(format_args!("the version from before that change is {}", cx.short(earlier)));
            }
        }
        SharedChange::EditSetAside { file, edit } => {
            ui::warn(format_args!(
                "{} was changed both inside Claude and outside; the version from outside is in use",
                cx.short(file)
            ));
            ui::hint(format_args!("copy what you want from the other version, and then delete it: {}", cx.short(edit)));
        }
    }
}

fn tell_losses(cx: &Context, name: Option<&Name>, from: &Path, report: &Report, is_finished: bool) {
    tell_exceptions(report);
    match (report.failures.is_empty(), is_finished) {
        (true, _) => {}
        (false, true) => {
            ui::hint(format_args!("once that is mended, `{} --import` fetches the rest", command_for(name)))
        }
        (false, false) => {
            ui::hint(format_args!("nothing is lost: a later launch fetches the rest from {}", cx.short(from)))
        }
    }
}

pub fn offer_text(cx: &Context, name: Option<&Name>, offer: &Offer) -> String {
    let command = command_for(name);
    match offer {
        Offer::Base(dir) => {
            format!("{} has history of this project; to copy it: {command} --adopt {}", cx.short(dir), ui::quote(dir))
        }
        Offer::OldHome { base, home } => format!(
            "{} has history from your old home, {}; to copy it: {}",
            cx.short(base),
            ui::printable(home),
            restore_command(cx, base, home)
        ),
        Offer::Instance { id, root, likeness, is_waiting } => {
            let place = cx.short(root);
            let what = match likeness {
                Likeness::Overlap => format!(
                    "{place} has history of this project from before a change of its rule or repository; to copy it"
                ),
                Likeness::SamePath if !is_waiting => {
                    format!("another project was at {place} before, so this one starts clean; to take its history")
                }
                Likeness::SamePath => format!(
                    "history was restored for {place}, but its project had another remote, or has no commit in \
                     common with this one; to take it anyway"
                ),
                Likeness::Lookalike if !is_waiting => {
                    format!("{place} is gone; if this is that project, take its history")
                }
                Likeness::Lookalike => {
                    format!("restored history is waiting for {place}; if this is that project, take it")
                }
                Likeness::Replaced => format!(
                    "this project was at {place}, and the one that took its place has its history; to copy that"
                ),
                Likeness::OtherHome => format!("{place} in your old home has history; to copy it"),
            };
            format!("{what}: {command} --adopt {id}")
        }
    }
}

pub fn restore_command(cx: &Context, from: &Path, old_home: &Path) -> String {
    let map = std::ffi::OsString::from_iter([old_home.as_os_str(), "=".as_ref(), cx.store.home.as_os_str()]);
    format!("claudebox --restore {} --map {}", ui::quote(from), ui::quote(map))
}

/// As "2 conversations, 1 memory file", or "nothing new".
pub fn summary(report: &Report) -> String {
    let parts: Vec<_> = report.added.iter().map(|(item, number)| count(*number, noun(*item))).collect();
    if parts.is_empty() { "nothing new".into() } else { parts.join(", ") }
}

fn noun(item: Item) -> &'static str {
    match item {
        Item::Conversation => "conversation",
        Item::MemoryFile => "memory file",
        Item::Prompt => "prompt",
        Item::ProjectSetting => "project setting",
        Item::OtherFile => "other file",
    }
}

/// Tells the user of all that did not simply arrive.
pub fn tell_exceptions(report: &Report) {
    for id in &report.diverged {
        ui::note(format_args!(
            "a conversation went on in both places, so it is two now; the other one: claudebox --resume {id}"
        ));
    }
    for file in &report.second_versions {
        ui::note(format_args!("a file has two versions, and Claude does not read this one: {}", file.display()));
        ui::hint("copy what you want from it into the other, and delete it");
    }
    for (path, why) in report.left.iter().unique() {
        ui::note(format_args!("left behind {}: {why}", path.display()));
    }
    for failure in &report.failures {
        ui::warn(format_args!("not copied: {failure}"));
    }
}

/// For a command that would delete the source of these copies.
pub fn stop_at_a_loss<'r>(reports: impl IntoIterator<Item = &'r Report>, hint: &str) -> anyhow::Result<()> {
    let mut has_losses = false;
    for report in reports {
        report.failures.iter().for_each(|failure| ui::warn(format_args!("would be lost: {failure}")));
        report.left.iter().for_each(|(path, why)| ui::warn(format_args!("would be lost: {}: {why}", path.display())));
        has_losses |= report.has_losses();
    }
    if has_losses { Err(Failure::general("stopped, and deleted nothing").hint(hint).into()) } else { Ok(()) }
}

/// Prints the outcome of a copy that the user asked for.
pub fn print_outcome(heading: &str, report: &Report) -> anyhow::Result<ExitStatus> {
    tell_exceptions(report);
    ui::print(format!("{heading}: {}\n", summary(report)))?;
    Ok(ExitStatus::failure_if(!report.failures.is_empty()))
}

/// Prints the plan's summary, then a line for each conversation and memory file.
pub fn print_plan(heading: &str, plan: CopyPlan) -> anyhow::Result<ExitStatus> {
    let line = |copy: &crate::transfer::Copy| {
        let verb = if copy.replaces.is_some() { "update" } else { "add" };
        format!("  {verb:6}  {}\n", ui::printable(copy.to.strip_prefix(&plan.to.dir).unwrap_or(&copy.to)))
    };
    let lines: String = plan.copies.iter().filter(|copy| copy.item != Item::OtherFile).map(line).collect();
    let status = print_outcome(heading, &plan.into_forecast())?;
    ui::print(lines)?;
    Ok(status)
}

/// The warning that Claude's sweep is about to delete conversations, and how to keep them.
pub fn sweep_warning(cx: &Context, base: &Base, sweep: &Sweep, conversations: usize) -> (String, String) {
    let conversations = count(conversations, "conversation");
    let days = sweep.days();
    let file = cx.short(&base.dir().join(SETTINGS));
    (
        format!("Claude deletes a conversation {days} days after its last turn, and will soon delete {conversations}"),
        format!("{KEEP_HISTORY}, which sets {SWEEP_KEY} in {file}"),
    )
}
