//! `--restore --setup`: showing the plan, asking, and saying what is left to do.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::files::usual_base;
use super::plan::SetupPlan;
use crate::claude::{Base, CONFIG_DIR};
use crate::commands::context::Context;
use crate::commands::events;
use crate::commands::run::{DryRun, Yes};
use crate::failure::ExitStatus;
use crate::model::{Account, Name};
use crate::resolve::account;
use crate::transfer::archive::keys::PLACEHOLDER;
use crate::ui::{self, count};

/// Lists, asks and adds. Afterwards `cx` has the rules that the history is to go by.
pub fn carry_out(cx: &mut Context, plan: &mut SetupPlan, dry_run: &DryRun, yes: &Yes) -> Result<ExitStatus> {
    ui::print(listing(cx, plan))?;
    events::tell_exceptions(&plan.exceptions);
    let mut has_failed = !plan.exceptions.failures.is_empty();
    if !dry_run.on && plan.len() > 0 {
        let items = count(plan.len(), "item");
        if !yes.confirm(&format!("Add {items}? Hooks, servers and the config run commands as you."))? {
            bail!("nothing was restored");
        }
        let failures = plan.apply(cx.ws());
        failures.iter().for_each(|failure| ui::warn(format_args!("not copied: {failure}")));
        if failures.is_empty() {
            ui::print(format!("Added {items}.\n"))?;
        }
        has_failed |= !failures.is_empty();
    }
    if let Some(config) = plan.new_config.take() {
        cx.resolver.config = config;
    }
    Ok(ExitStatus::failure_if(has_failed))
}

fn listing(cx: &Context, plan: &SetupPlan) -> String {
    let mut text = String::from(if plan.len() == 0 { "The set-up has nothing to add.\n" } else { "Set-up to add:\n" });
    for (item, files) in &plan.files {
        let remark = if files.iter().any(|file| file.runs_code) { "  (runs code)" } else { "" };
        text += &match &files[..] {
            [file] => format!("  {}{remark}\n", cx.short(&file.path)),
            _ => format!("  {}/, {}{remark}\n", cx.short(item), count(files.len(), "file")),
        };
    }
    for dir in &plan.empty_layers {
        text += &format!("  {}/\n", cx.short(dir));
    }
    for servers in &plan.servers {
        for name in &servers.names {
            text += &format!("  the MCP server {} in {}\n", ui::printable(name), cx.short(&servers.state_file));
        }
    }
    if !plan.differing.is_empty() || !plan.differing_servers.is_empty() {
        text += "Different here, and kept as it is:\n";
    }
    for (path, name) in differing(plan) {
        text += &format!("  {}  (in the backup: {})\n", cx.short(path), ui::printable(name));
    }
    for (name, state_file) in &plan.differing_servers {
        text += &format!("  the MCP server {} in {}\n", ui::printable(name), cx.short(state_file));
    }
    text
}

/// Each file that differs, or the whole item where several of its files do, with its name in the archive.
fn differing(plan: &SetupPlan) -> impl Iterator<Item = (&Path, &Path)> {
    plan.differing.iter().filter_map(|(item, files)| {
        let (file, name) = files.first()?;
        let depth = if files.len() == 1 { 0 } else { file.iter().count() - item.iter().count() };
        file.ancestors().zip(name.ancestors()).nth(depth)
    })
}

/// Prints what no backup holds, and so is left to the user. `cx` has the config that holds after the restore.
pub fn print_next_steps(cx: &Context, plan: &SetupPlan, backup: &Path) -> Result<()> {
    let usual = usual_base(cx.ws());
    let command = |base: &Base, args: &[&str]| {
        let variable = if *base == usual { String::new() } else { format!("{CONFIG_DIR}={} ", ui::quote(base.dir())) };
        format!("  {variable}claudebox {}\n", args.iter().map(ui::quote).join(" "))
    };
    let mut lines = String::new();
    for (base, _) in plan.bases.iter().filter(|(base, _)| !base.has_login()) {
        lines += &command(base, &["auth", "login"]);
    }
    for name in accounts_without_login(cx)? {
        lines += &command(&usual, &["--account", &name, "auth", "login"]);
    }
    for (base, lacking) in &plan.bases {
        for address in lacking.marketplaces.values() {
            lines += &command(base, &["plugin", "marketplace", "add", address]);
        }
        for id in &lacking.plugins {
            lines += &command(base, &["plugin", "install", id]);
        }
    }
    for file in &plan.keyless {
        lines += &format!("  put your key in place of {PLACEHOLDER} in {}\n", cx.short(file));
    }
    for (file, name) in differing(plan) {
        let command = match (backup.is_dir(), file.is_dir()) {
            (true, true) => format!("ls {}", ui::quote(backup.join(name))),
            (true, false) => format!("cat {}", ui::quote(backup.join(name))),
            (false, true) => format!("tar -xvzf {} {}", ui::quote(backup), ui::quote(name)),
            (false, false) => format!("tar -xzOf {} {}", ui::quote(backup), ui::quote(name)),
        };
        lines += &format!("  merge {} by hand; to see the backup's: {command}\n", cx.short(file));
    }
    if !lines.is_empty() {
        ui::print(format!("Left to do:\n{lines}"))?;
    }
    Ok(())
}

fn accounts_without_login(cx: &Context) -> io::Result<BTreeSet<Name>> {
    let config = &cx.resolver.config;
    let named = config.ruled_accounts().map(|(_, name)| name).chain(config.accounts.keys());
    let mut names: BTreeSet<_> = named.filter(|name| name.as_str() != Account::DEFAULT).cloned().collect();
    for account in account::all(&cx.resolver, &cx.store)? {
        if Base::custom(&account.dir).has_login() {
            names.remove(&account.name);
        }
    }
    Ok(names)
}
