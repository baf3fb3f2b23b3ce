//! The checks on instances and on this project's history.

use anyhow::Result;

use super::{Check, or_else, unparseable};
use crate::claude::entries::SETTINGS;
use crate::context::Context;
use crate::lifecycle::fill;
use crate::lifecycle::status::{Examined, Status};
use crate::os::path;
use crate::store::instance::Instance;
use crate::store::links;
use crate::target::{Target, command_for};
use crate::ui::{count, quote};

pub fn checks(cx: &Context, target: &Target) -> Result<Vec<Check>> {
    let open = cx.store.open_windows()?;
    let (mut links, mut instances, mut lost) = (Vec::new(), Vec::new(), 0);
    let dirs = cx.store.instance_dirs()?;
    for dir in &dirs {
        match Examined::of(cx, dir, &open) {
            Examined::Damaged(e) => {
                let fix = format!("launch in its project to repair it, or: claudebox --remove {}", path::name(dir));
                instances.push(Check::fail("instances", e, fix));
            }
            Examined::Foreign(why) => instances.push(Check::advice("instances", why, "claudebox leaves it alone")),
            Examined::Ours(instance, status) => {
                lost += usize::from(status == Status::Lost);
                links.extend(in_the_way(cx, &instance));
                instances.extend(unparseable("instances", &instance.state_file()));
            }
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
    let report = fill::import(cx, target, &instance, true)?;
    let stranded = report.conversations + report.diverged.len();
    if stranded == 0 {
        return Ok(Check::ok("history", "no conversation of this project is only in the base"));
    }
    let detail = format!("{} of this project only in {}", count(stranded, "conversation"), cx.short(target.base.dir()));
    Ok(Check::advice("history", detail, format!("{} --import", command_for(target.name.as_ref()))))
}
