//! The checks on instances and on this project's history, in words.

use std::path::PathBuf;

use anyhow::Result;

use super::check::{Check, or_else, unparseable};
use super::findings::store::{self, LinkFinding, OwnEntry, StoreFindings};
use crate::claude::entries::SETTINGS;
use crate::commands::context::{self, Context};
use crate::commands::events;
use crate::launch::env::command_for;
use crate::ownership::Status;
use crate::resolve::Target;
use crate::store::Instance;
use crate::ui::{count, quote};

pub fn checks(cx: &Context, target: &Target) -> Result<Vec<Check>> {
    let found = StoreFindings::of(cx.ws(), target, &context::cwd()?)?;
    let lost = found.lost();
    let links = found.links.into_iter().map(|finding| of_link(cx, finding));
    let mut checks = or_else(links, Check::ok("links", "your settings and skills reach every project"));
    checks.extend(history(cx, target));
    for (base, (sweep, ids)) in found.sweeps.iter().filter(|(_, (_, ids))| !ids.is_empty()) {
        let (detail, fix) = events::sweep_warning(cx, base, sweep, ids.len());
        checks.push(Check::advice("history", detail, fix));
    }

    let mut instances: Vec<_> = found.examined.iter().filter_map(|(it, status)| of_instance(cx, it, status)).collect();
    instances.extend(found.foreign.iter().map(|why| Check::advice("instances", why, "claudebox leaves it alone")));
    instances.extend(found.unparseable_states.into_iter().map(|e| unparseable("instances", e)));
    for home in found.old_homes {
        let detail =
            format!("the store was copied from the home {}, and no launch here finds that history", home.display());
        let base = cx.store.dir.parent().filter(|parent| *parent == target.base().dir());
        let fix = events::restore_command(cx, base.unwrap_or(&cx.store.dir), &home);
        instances.push(Check::advice("instances", detail, fix));
    }
    if lost > 0 {
        let detail = format!("{} whose project is gone", count(lost, "instance"));
        let fix = "claudebox --gc; or where one has moved, claudebox --adopt OLD_PATH";
        instances.push(Check::advice("instances", detail, fix));
    }
    let all_well = Check::ok("instances", format!("{}, none damaged or prunable", found.examined.len()));
    checks.extend(or_else(instances, all_well));
    Ok(checks)
}

fn of_instance(cx: &Context, instance: &Instance, status: &Result<Status>) -> Option<Check> {
    let status = match status {
        Ok(status) => status,
        Err(e) => {
            let fix = format!("launch in its project to repair it, or: claudebox --remove {}", instance.id);
            return Some(Check::fail("instances", e, fix));
        }
    };
    let fix = match status {
        Status::Foreign(_) => {
            return Some(Check::advice("instances", status.explain(instance)?, "claudebox leaves it alone"));
        }
        Status::Moved(root) => format!("cd {} && {}", quote(root), command_for(instance.record.key.name.as_ref())),
        Status::Unreachable(_) => {
            format!("in the project that is to have its history: claudebox --adopt {}", instance.id)
        }
        _ => return None,
    };
    let root = cx.short(&instance.root);
    let why = cx.short_text(&status.explain(instance)?);
    Some(Check::advice("instances", format!("the history of {root} is not in use: {why}"), fix))
}

fn of_link(cx: &Context, finding: LinkFinding) -> Check {
    match finding {
        LinkFinding::InTheWay(OwnEntry { root, path, base, name }) => {
            let detail = format!("{} has its own {} in place of the shared one", cx.short(&root), name.display());
            let fix =
                format!("move what you want to keep to {}, then: rm -r {}", cx.short(&base.join(&name)), quote(path));
            // Only the settings hold deny rules.
            if name == SETTINGS { Check::fail("links", detail, fix) } else { Check::advice("links", detail, fix) }
        }
        LinkFinding::OnlyHere(OwnEntry { root, path, base, name }) => {
            let detail = format!("only {} has {} in its config dir", cx.short(&root), name.display());
            Check::advice("links", detail, format!("if it is for all projects: mv {} {}", quote(path), quote(base)))
        }
        LinkFinding::Unreadable(e) => Check::fail("links", e, "make that folder readable"),
    }
}

fn history(cx: &Context, target: &Target) -> Vec<Check> {
    let advice = |(from, number): (PathBuf, usize)| {
        let detail = format!("{} of this project only in {}", count(number, "conversation"), cx.short(&from));
        Check::advice("history", detail, format!("{} --import", command_for(target.key.name.as_ref())))
    };
    match store::not_imported(cx.ws(), target) {
        Ok(found) => or_else(
            found.into_iter().map(advice),
            Check::ok("history", "no conversation of this project is only in the base"),
        ),
        Err(e) => vec![Check::advice("history", format!("cannot compare it with the base: {e:#}"), "mend that first")],
    }
}
