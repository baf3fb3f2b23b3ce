//! The state of every instance, and of this project's history.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;

use super::check::{Check, or_else, unparseable};
use super::links;
use super::setup::check_state_file;
use crate::catalog::{self, Sweep};
use crate::claude::Base;
use crate::commands::context::{self, Context};
use crate::commands::events;
use crate::launch::env::command_for;
use crate::lifecycle::{copies, inbox};
use crate::os::path;
use crate::ownership::{Status, Survey, choose};
use crate::resolve::Target;
use crate::resolve::search::Reach;
use crate::store::{Instance, Key, PendingCopy, Store};
use crate::transfer::Item;
use crate::ui::count;

pub fn checks(cx: &Context, target: &Target) -> Result<Vec<Check>> {
    let survey = Survey::new(cx.ws(), Reach::Thorough, [context::cwd()?.as_path()])?;
    let windows = cx.store.open_windows()?;
    let live = survey.instances.iter().filter(|surveyed| !surveyed.instance.is_in_trash());
    let all = live.map(|surveyed| (&surveyed.instance, survey.status(surveyed, &windows))).collect_vec();
    let readable = all.iter().filter(|(_, status)| !matches!(status, Err(_) | Ok(Status::Foreign(_))));
    let readable = readable.map(|(instance, _)| *instance).collect_vec();
    let local = readable.iter().copied().filter(|instance| cx.store.is_local(instance)).collect_vec();

    let links = local.iter().flat_map(|instance| links::checks(cx, instance));
    let mut checks = or_else(links, Check::ok("links", "your settings and skills reach every project"));
    checks.extend(match only_in_base(cx, target) {
        Ok(found) => or_else(found, Check::ok("history", "no conversation of this project is only in the base")),
        Err(e) => vec![Check::advice("history", format!("cannot compare it with the base: {e:#}"), "mend that first")],
    });
    checks.extend(sweeps(cx, target.base(), &local));

    let mut instances = all.iter().filter_map(|(instance, status)| of_instance(cx, instance, status)).collect_vec();
    instances.extend(survey.foreign.iter().map(|(_, why)| foreign(why)));
    let state_errors = readable.iter().filter_map(|instance| check_state_file(&instance.state_file()).err());
    instances.extend(state_errors.map(|e| unparseable("instances", e)));
    instances.extend(old_homes(cx, target.base(), &readable));
    let lost = all.iter().filter(|(_, status)| matches!(status, Ok(Status::Lost))).count();
    if lost > 0 {
        let detail = format!("history is still kept for {} whose folder is gone", count(lost, "project"));
        let fix = "to move it to the trash: claudebox --gc; or if a project has moved, in its new folder: claudebox --adopt OLD_PATH";
        instances.push(Check::advice("instances", detail, fix));
    }
    checks.extend(or_else(instances, Check::ok("instances", format!("{}, none damaged or prunable", all.len()))));
    Ok(checks)
}

/// Where launches do not catch up, names each folder from which `--import` would bring conversations of this project.
fn only_in_base(cx: &Context, target: &Target) -> Result<Vec<Check>> {
    if inbox::is_on(cx.ws(), target) {
        return Ok(vec![Check::ok("history", "each launch takes what plain Claude has added to this project")]);
    }
    let instance = choose::plan(cx.ws(), target)?.wanted;
    let mut checks = Vec::new();
    for (from, plan) in copies::plans(cx.ws(), target, &instance, &PendingCopy::Import(None))? {
        let number = plan.into_forecast().count(Item::Conversation);
        if number > 0 {
            let detail = format!("{} of this project only in {}", count(number, "conversation"), cx.short(&from));
            checks.push(Check::advice(
                "history",
                detail,
                format!("{} --import", command_for(target.key.name.as_ref())),
            ));
        }
    }
    Ok(checks)
}

/// Warns of each base whose sweep will soon delete conversations, in `base` itself or in an instance.
fn sweeps(cx: &Context, base: &Base, instances: &[&Instance]) -> Vec<Check> {
    let config_dirs = instances.iter().map(|instance| (instance.base(), instance.dir.as_path()));
    let config_dirs: Vec<(&Base, &Path)> = config_dirs.chain([(base, base.dir())]).sorted().collect();
    let mut checks = Vec::new();
    for (base, dirs) in &config_dirs.into_iter().chunk_by(|(base, _)| *base) {
        let sweep = Sweep::of(base);
        let transcripts = dirs.flat_map(|(_, dir)| sweep.threatened_in(dir, cx.store.now));
        let number = transcripts.filter_map(|transcript| transcript.id().map(String::from)).unique().count();
        if number > 0 {
            let (detail, fix) = events::sweep_warning(cx, base, &sweep, number);
            checks.push(Check::advice("history", detail, fix));
        }
    }
    checks
}

fn of_instance(cx: &Context, instance: &Instance, status: &Result<Status>) -> Option<Check> {
    let id = instance.id;
    match status {
        Err(e) => {
            let fix = format!("launch in its project to repair it, or: claudebox --remove {id}");
            Some(Check::fail("instances", e, fix))
        }
        Ok(status @ Status::Foreign(_)) => status.explain(instance).map(foreign),
        Ok(status @ Status::Unreachable(_)) => {
            let why = cx.short_text(&status.explain(instance)?);
            let detail = format!("the history of {} is not in use: {why}", cx.short(&instance.root));
            let fix = format!(
                "in the project that is to have it: claudebox --adopt {id}; after that: claudebox --remove {id}"
            );
            Some(Check::advice("instances", detail, fix))
        }
        Ok(_) => None,
    }
}

fn foreign(why: impl Display) -> Check {
    Check::advice("instances", why, "claudebox leaves it alone")
}

/// Names the homes that the store was copied from, whose history no launch here finds.
fn old_homes(cx: &Context, base: &Base, instances: &[&Instance]) -> Vec<Check> {
    let homes: BTreeSet<_> = instances.iter().filter_map(|instance| unrestored_home(&cx.store, instance)).collect();
    let copied_folder = if cx.store.dir.parent() == Some(base.dir()) { base.dir() } else { &cx.store.dir };
    let advice = |home: &PathBuf| {
        let detail =
            format!("the store was copied from the home {}, and no launch here finds that history", home.display());
        Check::advice("instances", detail, events::restore_command(cx, copied_folder, home))
    };
    homes.iter().map(advice).collect()
}

/// The other home that an instance is from, unless its project has an instance in this home too.
fn unrestored_home(store: &Store, instance: &Instance) -> Option<PathBuf> {
    if store.has_same_home(instance) {
        return None;
    }
    let home = instance.record.home()?;
    let root = path::rebase(&instance.root, home, &path::resolve(&store.home))?;
    let has_history = !catalog::conversations_in(&instance.dir).is_empty();
    if has_history && store.find(&[Key::Root(&root)]).is_empty() { Some(home.into()) } else { None }
}
