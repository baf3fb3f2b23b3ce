//! `--accounts`: the logins, and confirming or deleting one.

pub mod manage;

use anyhow::{Result, bail};
use clap::Args;
use serde::Serialize;

use super::context::{self, Context};
use super::events;
use super::run::{JsonFlag, Run};
use crate::claude::Base;
use crate::claude::person::Person;
use crate::failure::{ExitStatus, Failure};
use crate::launch::ask;
use crate::lifecycle::{accounts, collect, logins};
use crate::model::{Account, Name};
use crate::os::fs;
use crate::resolve::config::Config;
use crate::resolve::{Choice, Target, account};
use crate::ui::{self, JsonPath, Table};
use crate::user_state::{Merger, identity};

#[derive(Args)]
pub struct Accounts {
    #[command(flatten)]
    json: JsonFlag,
    /// Delete this account's login. Its conversations stay
    #[arg(long, value_name = "ACCOUNT", conflicts_with = "json")]
    remove: Option<Name>,
    /// Accept that this account is now logged in as someone else
    #[arg(long, value_name = "ACCOUNT", conflicts_with_all = ["json", "remove"])]
    confirm: Option<Name>,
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
        } else if let Some(name) = &self.confirm {
            return confirm(&cx, name);
        }
        let here = cx.resolver.project_at(&context::cwd().unwrap_or(cx.store.home.clone()));
        let target = Target::usual(&cx.resolver, &cx.store, here);
        let all = account::all(&cx.resolver, &cx.store)?;
        let mut rows = vec![row(&cx, None, target.base())?];
        for Account { name, dir } in &all {
            rows.push(row(&cx, Some(name), &Base::Custom(dir.clone()))?);
        }
        let problems = logins::problems(cx.ws(), target.base(), &all, |_| true);
        events::tell(&cx, None, problems.into_iter().map(Into::into).collect());
        if self.json.on { ui::print_json(&rows) } else { ui::print(table(&cx, &rows)) }?;
        Ok(ExitStatus::Success)
    }
}

fn row(cx: &Context, name: Option<&Name>, folder: &Base) -> Result<AccountRow> {
    let shown = name.map_or(Account::DEFAULT, |name| name);
    let person = Person::in_state_file(&folder.state_file()).inspect_err(|e| ui::warn(e));
    Ok(AccountRow {
        name: shown.into(),
        email: person.ok().flatten().and_then(|person| person.email),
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

fn confirm(cx: &Context, name: &Name) -> Result<ExitStatus> {
    if name.as_str() == Account::DEFAULT {
        bail!(Failure::usage("only a named account remembers who it is"));
    }
    let Some(account) = account::all(&cx.resolver, &cx.store)?.into_iter().find(|account| account.name == *name) else {
        bail!(account::unknown(&cx.resolver, &cx.store, name, &cx.store.accounts_dir().join(name.as_str())));
    };
    let Some(person) = identity::logged_in(&account)? else {
        let failure = Failure::general(format!("the account {name} is not logged in"));
        bail!(failure.hint(format!("to log in: claudebox --account {name} auth login")));
    };
    identity::remember(&cx.store, &account, &person)?;
    ui::print(format!("The account {name} is {} from now on.\n", ui::printable(person.name_beside(None))))?;
    Ok(ExitStatus::Success)
}

fn remove(cx: &Context, name: &Name) -> Result<ExitStatus> {
    let config = &cx.resolver.config;
    let dir = cx.store.accounts_dir().join(name.as_str());
    if name.as_str() == Account::DEFAULT {
        bail!(
            Failure::usage("`default` is the login that plain Claude uses, which claudebox does not delete")
                .hint("to log out: claudebox --account default auth logout")
        );
    } else if let Some(dir) = config.accounts.get(name) {
        let failure = Failure::usage(format!("{} is your own folder, which claudebox does not delete", dir.display()));
        bail!(failure.hint(format!(
            "take `{name}` out of [accounts] in {}",
            cx.short(&Config::path(&cx.resolver.env, &cx.store.home))
        )));
    } else if !fs::is_dir(&dir)? {
        bail!(account::unknown(&cx.resolver, &cx.store, name, &dir));
    }
    account::check_case(&cx.resolver, &cx.store, name, &dir)?;
    let report = manage::delete(cx.ws(), &Account { name: name.clone(), dir }, log_out)?;
    events::stop_at_a_loss([&report], "move or delete the files named above, and run this again")?;
    if report.has_history() {
        events::print_outcome("Copied to ~/.claude", &report)?;
    }
    ui::print(format!("Deleted the account {name}.\n"))?;
    for rule in config.rules_with_account(name) {
        ui::warn(format_args!(
            "Claude will not start in {} until line {} of your claudebox config names another account",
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
