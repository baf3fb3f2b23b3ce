//! `--accounts`: the logins, and deleting one.

pub mod manage;

use anyhow::{Result, bail};
use clap::Args;
use serde::Serialize;

use super::context::{self, Context};
use super::events;
use super::run::{JsonFlag, Run};
use crate::claude::Base;
use crate::claude::state::StateFile;
use crate::failure::{ExitStatus, Failure};
use crate::launch::ask;
use crate::lifecycle::{accounts, collect};
use crate::model::{Account, Name};
use crate::resolve::{Choice, Target, account};
use crate::ui::{self, JsonPath, Table};
use crate::user_state::Merger;

#[derive(Args)]
pub struct Accounts {
    #[command(flatten)]
    json: JsonFlag,
    /// Delete this account's login. Its conversations stay
    #[arg(long, value_name = "ACCOUNT", conflicts_with = "json")]
    remove: Option<Name>,
}

#[derive(Serialize)]
struct AccountRow {
    name: String,
    email: Option<String>,
    dir: JsonPath,
    windows: usize,
    /// The paths of the rules that name it.
    rules: Vec<JsonPath>,
}

impl Run for Accounts {
    fn run(self, _: &Choice) -> Result<ExitStatus> {
        let cx = Context::load()?;
        // A profile that Claude has fetched is still in the instance that it ran in.
        events::tell(&cx, None, collect::from_windows(&cx.store, &mut Merger::new(&cx.store))?.events);
        if let Some(name) = &self.remove {
            return remove(&cx, name);
        }
        let here = cx.resolver.project_at(&context::cwd().unwrap_or(cx.store.home.clone()));
        let mut rows = vec![row(&cx, None, Target::usual(&cx.resolver, &cx.store, here).base())?];
        for Account { name, dir } in account::all(&cx.resolver, &cx.store)? {
            rows.push(row(&cx, Some(&name), &Base::Custom(dir))?);
        }
        if self.json.on { ui::print_json(&rows) } else { ui::print(table(&cx, &rows)) }?;
        Ok(ExitStatus::Success)
    }
}

fn row(cx: &Context, name: Option<&Name>, folder: &Base) -> Result<AccountRow> {
    let shown = name.map_or(Account::DEFAULT, |name| name);
    let email = StateFile::read(&folder.state_file()).and_then(|file| Ok(file.parse()?.profile_field("emailAddress")));
    Ok(AccountRow {
        name: shown.into(),
        email: email.inspect_err(|e| ui::warn(e)).ok().flatten(),
        dir: folder.dir().into(),
        windows: accounts::windows_of(&cx.store, name)?,
        rules: cx.resolver.config.rules_with_account(shown).map(|rule| (&rule.path).into()).collect(),
    })
}

fn table(cx: &Context, rows: &[AccountRow]) -> String {
    let cells = |row: &AccountRow| {
        let rules: Vec<_> = row.rules.iter().map(|rule| cx.short(&rule.0)).collect();
        let email = row.email.as_ref().map_or("-".into(), ui::printable);
        [
            row.name.clone(),
            email,
            row.windows.to_string(),
            cx.short(&row.dir.0),
            if rules.is_empty() { "-".into() } else { rules.join(", ") },
        ]
    };
    Table::new(["NAME", "EMAIL", ">WINDOWS", "DIR", "RULES"], rows.iter().map(cells)).to_string()
}

fn remove(cx: &Context, name: &Name) -> Result<ExitStatus> {
    let config = &cx.resolver.config;
    let dir = cx.store.accounts_dir().join(name.as_str());
    if name.as_str() == Account::DEFAULT {
        bail!(
            Failure::usage("the base's own login cannot be deleted")
                .hint("to log out: claudebox --account default auth logout")
        );
    } else if let Some(dir) = config.accounts.get(name) {
        let failure = Failure::usage(format!("{} is your own folder, which claudebox does not delete", dir.display()));
        bail!(failure.hint(format!("take `{name}` out of [accounts] in the config")));
    } else if !dir.is_dir() {
        bail!(account::unknown(&cx.resolver, &cx.store, name, &dir));
    }
    account::check_case(&cx.resolver, &cx.store, name, &dir)?;
    let report = manage::delete(cx.ws(), &Account { name: name.clone(), dir }, log_out)?;
    events::stop_at_a_loss([&report], "mend, move or delete those, and run this again")?;
    if report.has_history() {
        events::print_outcome("Copied to ~/.claude", &report)?;
    }
    ui::print(format!("Deleted the account {name}.\n"))?;
    for rule in config.rules_with_account(name) {
        ui::warn(format_args!(
            "the rule for {} (line {}) still names it, and will refuse to launch",
            cx.short(&rule.path),
            rule.line
        ));
    }
    Ok(ExitStatus::Success)
}

/// A failure is only a warning, since Claude itself may have been uninstalled already.
pub(super) fn log_out(account: &Account) {
    if let Err(e) = ask::log_out(account) {
        ui::warn(format_args!("the account {} is not logged out: {e:#}", account.name));
        ui::hint("on macOS its login remains in the Keychain, as a Claude Code item that Keychain Access can delete");
    }
}
