//! `--uninstall`: back to plain Claude, with all history.

use anyhow::{Result, bail};
use clap::Args;

use super::run::{DryRun, Run, Yes};
use crate::catalog::Usage;
use crate::cli::context::Context;
use crate::cli::events;
use crate::cli::ui::{self, count};
use crate::failure::Failure;
use crate::os::fs;
use crate::resolve::Choice;
use crate::store::trash::Reason;
use crate::store::{self};
use crate::tasks::tally::Tally;
use crate::tasks::uninstall::Inventory;

const RC_FILES: [&str; 7] =
    [".bashrc", ".bash_profile", ".profile", ".zshrc", ".zprofile", ".zshenv", ".config/fish/config.fish"];

#[derive(Args)]
pub struct Uninstall {
    #[command(flatten)]
    dry_run: DryRun,
    #[command(flatten)]
    yes: Yes,
}

impl Run for Uninstall {
    fn run(self, _: &Choice) -> Result<u8> {
        let cx = Context::load()?;
        let store = cx.short(&cx.store.dir);
        if !cx.store.exists() {
            ui::print(format!("There is no store at {store}.\n{}", last_steps(&cx)))?;
            return Ok(0);
        }
        let inventory = Inventory::take(cx.ws())?;
        let forecast = inventory.export(cx.ws(), true)?;
        stop_at_a_loss(&forecast)?;
        events::print_tally(&cx, "To copy", forecast)?;
        ui::print(fates(&cx, &inventory))?;
        if self.dry_run.on {
            ui::print(format!("Would then delete {store}.\n{}", last_steps(&cx)))?;
            return Ok(0);
        }
        if !self.yes.confirm(&format!("Copy that, and then delete {store}?"))? {
            bail!("nothing was changed");
        }
        let mut done = inventory.export(cx.ws(), false)?;
        stop_at_a_loss(&done)?;
        // The forecast has told the user of these.
        (done.threatened, done.events) = Default::default();
        events::print_total(&cx, "Copied", done)?;
        let mut happened = Vec::new();
        let kept = inventory.delete(cx.ws(), &mut happened);
        events::tell(&cx, None, happened);
        let kept: String = kept?.iter().map(|path| format!("Kept {}, which is not ours.\n", cx.short(path))).collect();
        ui::print(format!("Checked every conversation, and deleted {store}.\n{kept}{}", last_steps(&cx)))?;
        Ok(0)
    }
}

fn stop_at_a_loss(tally: &Tally) -> Result<()> {
    let left = tally.reports().flat_map(|report| &report.left).map(|(path, why)| format!("{}: {why}", path.display()));
    let losses: Vec<_> = tally.reports().flat_map(|it| &it.failures).map(ToString::to_string).chain(left).collect();
    losses.iter().for_each(|loss| ui::warn(format_args!("would be lost: {loss}")));
    if !losses.is_empty() {
        let failure = Failure::general("stopped, and deleted nothing");
        bail!(failure.hint("mend, move or delete those; or give up an instance with `claudebox --remove ID`"));
    }
    Ok(())
}

/// What becomes of the trash and of the accounts.
fn fates(cx: &Context, inventory: &Inventory) -> String {
    let mut text = "Of the trash, what a launch would bring back is copied too, and the rest is deleted.\n".to_owned();
    for entry in inventory.discarded.iter().filter(|entry| entry.reason().is_ok_and(|it| it == Reason::Removed)) {
        let project = store::recorded_root(&entry.dir).map_or("?".into(), |root| cx.short(&root));
        let conversations = count(Usage::of(&entry.dir).conversations, "conversation");
        text += &format!("  You removed {project}; to keep its {conversations}: claudebox --export {}\n", entry.id);
    }
    for account in &inventory.accounts {
        text += &format!("The login of the account {} is deleted. Its conversations are copied.\n", &*account.name);
    }
    for (name, dir) in &cx.resolver.config.accounts {
        text += &format!("The account {} stays in {}.\n", &**name, cx.short(dir));
    }
    text
}

fn last_steps(cx: &Context) -> String {
    let mut lines = String::new();
    for file in RC_FILES.map(|name| cx.store.home.join(name)) {
        let text = String::from_utf8_lossy(&fs::read_small(&file).unwrap_or_default()).into_owned();
        let is_ours = |line: &str| line.contains("claudebox") || line.contains(&*cx.store.shim_dir().to_string_lossy());
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| is_ours(line)) {
            lines += &format!("  {}:{number}: {}\n", cx.short(&file), ui::printable(line));
        }
    }
    if lines.is_empty() {
        let path = format!("export PATH={}:\"$PATH\"", ui::quote(cx.store.shim_dir()));
        lines = format!("  eval \"$(claudebox --shell-init …)\"\n  alias claude=claudebox\n  {path}\n");
    }
    let config = cx.resolver.config.file.iter().map(|file| format!(", and {}", cx.short(file))).collect::<String>();
    format!("Take these lines out of your shell's rc file:\n{lines}Then delete the claudebox program{config}.\n")
}
