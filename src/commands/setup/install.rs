//! The part of `--restore` that `--setup` adds, in words.

use std::path::Path;

use anyhow::{Result, bail};

use super::{NextStep, SetupPlan, next_steps};
use crate::claude::CONFIG_DIR;
use crate::commands::context::Context;
use crate::commands::events;
use crate::commands::run::{DryRun, Yes};
use crate::failure::ExitStatus;
use crate::ui::{self, count};

/// Lists, asks and adds, and returns the exit code. Afterwards `cx` has the rules that the history is to go by.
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
    for file in &plan.files {
        let remark = if file.runs_code { "  (runs code)" } else { "" };
        text += &format!("  {}{remark}\n", cx.short(&file.path));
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
    for (file, name) in &plan.differing {
        text += &format!("  {}  (in the backup: {})\n", cx.short(file), ui::printable(name));
    }
    for (name, state_file) in &plan.differing_servers {
        text += &format!("  the MCP server {} in {}\n", ui::printable(name), cx.short(state_file));
    }
    text
}

pub fn print_next_steps(cx: &Context, plan: &SetupPlan, backup: &Path) -> Result<()> {
    let line = |step: &NextStep| match step {
        NextStep::Run { base, args } => {
            let variable = base.as_ref().map(|dir| format!("{CONFIG_DIR}={} ", ui::quote(dir))).unwrap_or_default();
            format!("  {variable}claudebox {}\n", Vec::from_iter(args.iter().map(ui::quote)).join(" "))
        }
        NextStep::PutKeyBack { file, placeholder } => {
            format!("  put your key in place of {placeholder} in {}\n", cx.short(file))
        }
    };
    let mut lines: String = next_steps(cx.ws(), plan)?.iter().map(line).collect();
    for (file, name) in &plan.differing {
        let command = if backup.is_dir() {
            format!("cat {}", ui::quote(backup.join(name)))
        } else {
            let flags = if backup == "-" { "-xzOf" } else { "-xOf" };
            format!("tar {flags} {} {}", ui::quote(backup), ui::quote(name))
        };
        lines += &format!("  merge {} by hand; to see the backup's: {command}\n", cx.short(file));
    }
    if !lines.is_empty() {
        ui::print(format!("Left to do:\n{lines}"))?;
    }
    Ok(())
}
