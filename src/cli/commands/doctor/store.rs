//! The checks on instances and on this project's history.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::check::{Check, or_else, unparseable};
use crate::catalog::Sweep;
use crate::claude::entries::{Kind, SETTINGS};
use crate::cli::context::{self, Context};
use crate::cli::events;
use crate::cli::ui::{count, quote};
use crate::launch::env::command_for;
use crate::lifecycle::transfers;
use crate::os::{fs, path};
use crate::ownership::choose;
use crate::ownership::status::{Examined, Examiner, Status};
use crate::resolve::Target;
use crate::sharing::links::Links;
use crate::store::{Instance, Key, inventory};
use crate::tasks::doctor::setup::check_state_file;
use crate::transfer::Item;

pub fn checks(cx: &Context, target: &Target) -> Result<Vec<Check>> {
    let mut examiner = Examiner::new(cx.ws(), Some(&context::cwd()?))?;
    let (mut links, mut instances, mut lost) = (Vec::new(), Vec::new(), 0);
    let mut old_homes = BTreeSet::new();
    let threatened = |sweep: &Sweep, dir: &Path| {
        Vec::from_iter(sweep.threatened_in(dir, cx.store.now).iter().filter_map(|it| it.id().map(String::from)))
    };
    let own = Sweep::of(target.base());
    let in_base = HashSet::from_iter(threatened(&own, target.base().dir()));
    let mut sweeps = BTreeMap::from([(target.base().clone(), (own, in_base))]);
    let dirs = cx.store.instance_dirs()?;
    for dir in &dirs {
        match examiner.examine(dir) {
            Examined::Damaged(e) => {
                let fix = format!("launch in its project to repair it, or: claudebox --remove {}", path::name(dir));
                instances.push(Check::fail("instances", e, fix));
            }
            Examined::Foreign(why) => instances.push(Check::advice("instances", why, "claudebox leaves it alone")),
            Examined::Ours(instance, status) => {
                lost += usize::from(status == Status::Lost);
                instances.extend(out_of_reach(cx, &instance, &status));
                old_homes.extend(unrestored_home(cx, &instance));
                instances.extend(check_state_file(&instance.state_file()).err().map(|e| unparseable("instances", e)));
                if cx.store.is_local(&instance) {
                    links.extend(in_the_way(cx, &instance));
                    let sweep = sweeps
                        .entry(instance.base().clone())
                        .or_insert_with_key(|base| (Sweep::of(base), HashSet::new()));
                    sweep.1.extend(threatened(&sweep.0, dir));
                }
            }
        }
    }
    for home in old_homes {
        let detail =
            format!("the store was copied from the home {}, and no launch here finds that history", home.display());
        let base = cx.store.dir.parent().filter(|parent| *parent == target.base().dir());
        instances.push(Check::advice(
            "instances",
            detail,
            events::restore_command(cx, base.unwrap_or(&cx.store.dir), &home),
        ));
    }
    if lost > 0 {
        let detail = format!("{} whose project is gone", count(lost, "instance"));
        instances.push(Check::advice(
            "instances",
            detail,
            "claudebox --gc; or where one has moved, claudebox --adopt OLD_PATH",
        ));
    }
    let links = or_else(links, Check::ok("links", "no real file stands where a link belongs"));
    let instances = or_else(instances, Check::ok("instances", format!("{}, none damaged or prunable", dirs.len())));
    let sweeps = sweeps.iter().filter(|(_, (_, ids))| !ids.is_empty()).map(|(base, (sweep, ids))| {
        let (detail, fix) = events::sweep_warning(cx, base, sweep, ids.len());
        Check::advice("history", detail, fix)
    });
    Ok(links.into_iter().chain(history(cx, target)).chain(sweeps).chain(instances).collect())
}

/// The other home that an instance is from, unless its project has one in this home too.
fn unrestored_home(cx: &Context, instance: &Instance) -> Option<PathBuf> {
    let home = instance.record.home().filter(|_| !cx.store.has_same_home(instance))?;
    let root = path::rebase(&instance.root, home, &path::resolve(&cx.store.home))?;
    let has_history = !crate::catalog::conversations_in(&instance.dir).is_empty();
    (has_history && cx.store.find(&[Key::Root(&root)]).is_empty()).then(|| home.into())
}

fn out_of_reach(cx: &Context, instance: &Instance, status: &Status) -> Option<Check> {
    let fix = match status {
        Status::Moved(root) => format!("cd {} && {}", quote(root), command_for(instance.record.which.name.as_ref())),
        Status::Unreachable(_) => {
            format!("in the project that is to have its history: claudebox --adopt {}", instance.id)
        }
        _ => return None,
    };
    let (root, base) = (cx.short(&instance.root), cx.short(instance.base().dir()));
    let why = cx.short_text(&status.explain(instance)?);
    Some(Check::advice("instances", format!("no launch chooses the instance of {root} on {base}: {why}"), fix))
}

fn in_the_way(cx: &Context, instance: &Instance) -> Vec<Check> {
    let Ok(links) = Links::of(&cx.store, instance) else { return Vec::new() };
    let finding = |name: &std::ffi::OsStr| {
        links.in_instance.get(name).filter(|kind| !kind.is_symlink() && !links.is_isolated(name))?;
        let has_only_our_links =
            || fs::entries(&instance.dir.join(name)).is_ok_and(|all| all.iter().all(|it| inventory::is_rule_link(it)));
        (!links.is_layered(name) || !has_only_our_links()).then_some(())?;
        let shared = cx.short(&instance.base().dir().join(name));
        let detail = format!("{} has its own {} in place of the shared one", cx.short(&instance.root), name.display());
        let fix = format!("move what you want to keep to {shared}, then: rm -r {}", quote(instance.dir.join(name)));
        // Only the settings hold deny rules.
        Some(if name == SETTINGS { Check::fail("links", detail, fix) } else { Check::advice("links", detail, fix) })
    };
    // An installer that ran inside Claude may have left it.
    let is_only_here = |name: &&std::ffi::OsString| {
        matches!(inventory::kind(name), Kind::Setup | Kind::Unknown)
            && !links.linkable().any(|linkable| linkable == *name)
            && !name.to_str().is_some_and(|name| instance.record.rules.was_ever_isolated(name))
    };
    let only_here =
        links.in_instance.keys().filter(is_only_here).filter(|name| instance.dir.join(name).exists()).map(|name| {
            let detail = format!("only {} has {} in its config dir", cx.short(&instance.root), name.display());
            Check::advice(
                "links",
                detail,
                format!("if it is for all projects: mv {} {}", quote(instance.dir.join(name)), quote(&links.base)),
            )
        });
    links.linkable().filter_map(finding).chain(only_here).collect()
}

fn history(cx: &Context, target: &Target) -> Option<Check> {
    let instance = choose::plan(cx.ws(), target).ok()?.wanted;
    let only_in_base = transfers::from_base(cx.ws(), target, &instance, None).into_forecast().count(Item::Conversation);
    if only_in_base == 0 {
        return Some(Check::ok("history", "no conversation of this project is only in the base"));
    }
    let detail =
        format!("{} of this project only in {}", count(only_in_base, "conversation"), cx.short(target.base().dir()));
    Some(Check::advice("history", detail, format!("{} --import", command_for(target.which.name.as_ref()))))
}
