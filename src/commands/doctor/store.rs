//! The checks on instances and on this project's history.

use std::collections::HashSet;

use anyhow::Result;

use super::{Check, or_else};
use crate::claude::entries::SETTINGS;
use crate::claude::state::StateFile;
use crate::context::Context;
use crate::lifecycle;
use crate::lifecycle::status::{Examined, Status};
use crate::os::path;
use crate::store::instance::Instance;
use crate::store::links;
use crate::target::{Target, command_for};
use crate::ui::{count, quote};

pub fn checks(cx: &Context, target: &Target) -> Result<Vec<Check>> {
    let open: HashSet<_> = cx.store.windows()?.iter().filter(|w| w.is_open()).map(|w| w.instance).collect();
    let (mut links, mut instances, mut lost) = (Vec::new(), Vec::new(), 0);
    let dirs = cx.store.instance_dirs()?;
    for dir in &dirs {
        let Examined { instance, status } = Examined::of(cx, dir, |id| open.contains(&id));
        let fix = format!("launch in its project to repair it, or: claudebox --remove {}", path::name(dir));
        match status {
            Status::Damaged(e) => instances.push(Check::fail("instances", e, fix)),
            Status::NotOurs(why) => instances.push(Check::advice("instances", why, "claudebox leaves it alone")),
            Status::Lost => lost += 1,
            Status::Present | Status::InUse | Status::OtherHost | Status::Offline => {}
        }
        let Some(instance) = instance else { continue };
        links.extend(in_the_way(cx, &instance));
        if let Err(e) = StateFile::read(&instance.state_file()).and_then(|file| file.parse().map(drop)) {
            instances.push(Check::fail(
                "instances",
                e,
                "mend it, or delete it and claudebox will rebuild its user-wide part",
            ));
        }
    }
    if lost > 0 {
        instances.push(Check::advice(
            "instances",
            format!("{} whose project is gone", count(lost, "instance")),
            "claudebox --gc",
        ));
    }
    let links = or_else(links, Check::ok("links", "no real file stands where a link belongs"));
    let instances = or_else(instances, Check::ok("instances", format!("{}, none damaged or prunable", dirs.len())));
    Ok(links.into_iter().chain([history(cx, target)?]).chain(instances).collect())
}

fn in_the_way(cx: &Context, instance: &Instance) -> Vec<Check> {
    let finding = |name: &str| {
        let entry = instance.dir.join(name);
        let is_wanted = name == SETTINGS || instance.meta.base.dir().join(name).exists() || entry.is_file();
        entry.symlink_metadata().ok().filter(|metadata| !metadata.is_symlink() && is_wanted)?;
        let detail = format!("{} has its own {name} in place of the shared one", cx.short(&instance.root));
        let fix = format!(
            "move what you want to keep to {}, then: rm -r {}",
            cx.short(&instance.meta.base.dir().join(name)),
            quote(&entry)
        );
        // Only the settings hold deny rules.
        Some(if name == SETTINGS { Check::fail("links", detail, fix) } else { Check::advice("links", detail, fix) })
    };
    links::shared(&instance.meta).filter_map(finding).collect()
}

fn history(cx: &Context, target: &Target) -> Result<Check> {
    let instance = target.instance(cx);
    let report = lifecycle::import(cx, target, &instance, true)?;
    let stranded = report.conversations + report.diverged.len();
    if stranded == 0 {
        return Ok(Check::ok("history", "no conversation of this project is only in the base"));
    }
    let detail = format!("{} of this project only in {}", count(stranded, "conversation"), cx.short(target.base.dir()));
    Ok(Check::advice("history", detail, format!("{} --import", command_for(target.name.as_ref()))))
}
