//! `--uninstall`: back to plain Claude, with all history.

mod holdings;

use anyhow::{Result, bail};
use clap::Args;

use super::context::Context;
use super::events;
use super::export::copy::Pass;
use super::run::{DryRun, Run, Yes};
use super::tally::Tally;
use crate::catalog::Footprint;
use crate::disposal::Consent;
use crate::failure::ExitStatus;
use crate::os::fs;
use crate::ownership::ids::Ids;
use crate::resolve::Choice;
use crate::store;
use crate::store::trash::Reason;
use crate::ui::{self, count};
use holdings::Holdings;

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
    fn run(self, _: &Choice) -> Result<ExitStatus> {
        let cx = super::run::with_history()?;
        let store = cx.short(&cx.store.dir);
        if !cx.store.exists() {
            ui::print(format!("There is no store at {store}.\n{}", last_steps(&cx)))?;
            return Ok(ExitStatus::Success);
        }
        let holdings = Holdings::of(cx.ws())?;
        let forecast = holdings.export(cx.ws(), Pass::Forecast)?;
        stop_at_a_loss(&forecast)?;
        events::print_tally(&cx, "To copy", forecast)?;
        ui::print(fates(&cx, &holdings))?;
        if self.dry_run.on {
            ui::print(format!("Would then delete {store}.\n{}", last_steps(&cx)))?;
            return Ok(ExitStatus::Success);
        }
        let listed = holdings.discarded.iter().map(|entry| entry.dir.clone()).chain([cx.store.dir.clone()]);
        let mut consent = Consent::default();
        consent.ask(listed, || self.yes.confirm(&format!("Copy that, and then delete {store}?")))?;
        if consent.is_empty() {
            bail!("nothing was changed");
        }
        let mut done = holdings.export(cx.ws(), Pass::Copy)?;
        stop_at_a_loss(&done)?;
        // The forecast has told the user of these.
        done.threatened.clear();
        done.events.clear();
        events::print_total(&cx, "Copied", done)?;
        let mut happened = Vec::new();
        let kept = holdings.delete(cx.ws(), &consent, super::accounts::log_out, &mut happened);
        events::tell(&cx, None, happened);
        let kept: String = kept?.iter().map(|path| format!("Kept {}, which is not ours.\n", cx.short(path))).collect();
        ui::print(format!("Checked every conversation, and deleted {store}.\n{kept}{}", last_steps(&cx)))?;
        Ok(ExitStatus::Success)
    }
}

fn stop_at_a_loss(tally: &Tally) -> Result<()> {
    events::stop_at_a_loss(
        tally.reports(),
        "mend, move or delete those; or give up an instance with `claudebox --remove ID`",
    )
}

/// What becomes of the trash and of the accounts.
fn fates(cx: &Context, holdings: &Holdings) -> String {
    let mut text = String::new();
    let ids = Ids::of(&cx.store);
    for entry in &holdings.discarded {
        let project = store::recorded_root(&entry.dir).map_or("?".into(), |root| cx.short(&root));
        let conversations = count(Footprint::of(&entry.dir).conversations, "conversation");
        text += &match entry.reason() {
            Ok(Reason::Moved) => format!(
                "The trash has a spare copy from when {project} moved. It is deleted; its {conversations} moved along.\n"
            ),
            _ => format!(
                "You removed {project}, so it is deleted; to keep its {conversations}: claudebox --export {}\n",
                ids.of_dir(&entry.dir)
            ),
        };
    }
    for account in &holdings.accounts {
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
    let shell = if lines.is_empty() {
        "No line in the usual rc files names claudebox. If you start it from another file, take that line out.\n".into()
    } else {
        format!("Take these lines out of your shell's rc file:\n{lines}")
    };
    let config = cx.resolver.config.file.iter().map(|file| format!(", and {}", cx.short(file))).collect::<String>();
    format!("{shell}Then delete the claudebox program{config}.\n")
}
