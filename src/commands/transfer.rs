//! `--import` and `--export`: history between an instance and its base.

use anyhow::{Context as _, Result, bail};

use crate::context::Context;
use crate::history::{Cargo, ConfigDir, Relocation, Report, Transfer};
use crate::lifecycle::{self, errand, fill};
use crate::os::lock::{Access, Lock};
use crate::store::instance::Instance;
use crate::sync::{Merged, Merger};
use crate::target::{Target, command_for};
use crate::ui;

pub fn import(cx: &Context, target: &Target, dry_run: bool) -> Result<u8> {
    let report = if dry_run {
        fill::import(cx, target, &target.instance(cx), true)?
    } else {
        let mut opened = lifecycle::open(cx, target, true)?;
        opened.first.take().map_or_else(|| errand::run(cx, target, &opened.instance, None), Ok)?
    };
    tell(&report, dry_run, &format!("from {}", cx.short(target.base.dir())))
}

pub fn export(cx: &Context, target: &Target, dry_run: bool) -> Result<u8> {
    let dir = cx.store.instance_dir(target.id());
    let Some(_lock) = Lock::take(&dir, Access::Shared, &cx.patience)? else {
        bail!("{} has no instance to export", cx.short(&target.project.root));
    };
    let instance = Instance::load(&dir)?;
    if !dry_run && let Merged::Torn(e) = Merger::new(cx).merge(&instance).context("cannot merge the user-wide state")? {
        ui::warn(e);
    }
    let (from, to) = (ConfigDir::instance(cx, &instance), ConfigDir::base_of(target));
    let mut report =
        Transfer { cx, from, to, cargo: Cargo::AllHistory, relocation: Relocation::default(), dry_run }.run()?;
    if instance.meta.isolates_servers() {
        report.left.push((instance.state_file(), "its user-scope MCP servers are isolated"));
    }
    let is_sibling =
        |other: &Instance| other.id != instance.id && other.root == instance.root && other.meta.base == target.base;
    for other in cx.store.instances()?.into_iter().filter(is_sibling) {
        ui::note(format_args!("this project has another instance: {} --export", command_for(other.meta.name.as_ref())));
    }
    tell(&report, dry_run, &format!("to {}", cx.short(target.base.dir())))
}

/// Prints the outcome, and returns the exit code for it.
pub fn tell(report: &Report, dry_run: bool, direction: &str) -> Result<u8> {
    report.tell_exceptions();
    ui::print(format!("{} {direction}: {}\n", if dry_run { "Would copy" } else { "Copied" }, report.summary()))?;
    Ok((!report.failures.is_empty()).into())
}
