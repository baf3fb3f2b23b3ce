//! A conversation goes on under the account that began it, unless a flag or a rule chooses.

use std::collections::HashMap;
use std::io;

use anyhow::Result;
use itertools::Itertools;

use super::requirement::{Effect, Hindrance, Requirement, Topic};
use super::resume::Resume;
use crate::catalog;
use crate::claude::args::Resumed;
use crate::claude::person::Person;
use crate::claude::{Base, records};
use crate::failure::Failure;
use crate::model::Account;
use crate::os::path::resolve;
use crate::ownership::Survey;
use crate::resolve::Target;
use crate::resolve::account::{self, AccountSource, ChosenAccount};
use crate::resolve::search::Reach;
use crate::store::Instance;

#[derive(Clone, PartialEq)]
enum StartingAccount {
    /// The base's own login, or there is no telling.
    Default,
    Named(Account),
    /// A login that no account has now.
    Unknown,
}

/// Gives `target` the account that began every conversation which Claude may pick, if nothing has chosen one. Returns a
/// requirement if that cannot be done.
pub fn keep(resume: &Resume, target: &mut Target) -> Result<Option<Requirement>, Failure> {
    let ws = resume.ws;
    if !target.account.as_ref().is_some_and(ChosenAccount::is_by_default) {
        return Ok(None);
    }
    let by_conversation = |account| Some(ChosenAccount { account, source: AccountSource::Conversation });
    if let Some(fork) = resume.fork
        && let Some(name) = fork.project.settings.named_account()
    {
        target.account =
            by_conversation(ChosenAccount::new(ws.resolver, ws.store, &fork.project, Some(name), false)?.account);
        return Ok(None);
    }
    // With a single login there is no other to go on under, and `--continue` is to read nothing. An account
    // that has been removed leaves the accounts' folder behind, and its conversations.
    let has_one_login = account::has_only_default(ws.resolver, ws.store) && !ws.store.accounts_dir().exists();
    if has_one_login && !matches!(resume.way, Resumed::Id(_) | Resumed::File(_)) {
        return Ok(None);
    }

    let choose = "say who pays with --account NAME, or --account default for your own login";
    let (cause, fix) = match starting_accounts(resume, target).as_deref() {
        Ok([] | [StartingAccount::Default]) => return Ok(None),
        Ok([StartingAccount::Named(account)]) => {
            target.account = by_conversation(Some(account.clone()));
            return Ok(None);
        }
        Ok([StartingAccount::Unknown]) => {
            let cause = "this conversation was begun under a login that none of your accounts has now";
            (cause.into(), format!("{choose}; `claudebox --account NAME auth login` adds one"))
        }
        Ok(several) => {
            let names = several.iter().map(StartingAccount::name).sorted().join(" and ");
            let cause = format!("Claude may pick a conversation of any of these accounts: {names}");
            (cause, format!("{choose}; `claudebox --find --here` resumes each under its own"))
        }
        Err(e) => (format!("{e:#}"), choose.into()),
    };
    let hindrance = Hindrance::new(if has_one_login { Effect::Warn } else { Effect::Refuse }, cause, fix);
    Ok(Some(Requirement::defeated(hindrance, Topic::Account, "the account that began the conversation")))
}

impl StartingAccount {
    fn name(&self) -> &str {
        match self {
            Self::Default => Account::DEFAULT,
            Self::Named(account) => &account.name,
            Self::Unknown => "one that is logged out",
        }
    }
}

/// Each account that began a conversation which Claude may pick.
fn starting_accounts(resume: &Resume, target: &Target) -> Result<Vec<StartingAccount>> {
    let mut accounts = account::all(resume.ws.resolver, resume.ws.store)?;
    accounts.retain(|account| account.dir.is_dir());
    let mut logins = Vec::new();
    let mut unsigned = Vec::new();
    for transcript in resume.candidates(target)? {
        match Person::that_began(&transcript.file)? {
            Some(login) => logins.push(login),
            None => unsigned.push(transcript.file),
        }
    }
    let mut found: Vec<_> =
        logins.iter().unique().map(|login| account_of(login, resume, target, &accounts)).try_collect()?;
    if !unsigned.is_empty() {
        // A transcript that names no login goes by the account's folder that has its original.
        let mut originals = HashMap::new();
        for account in accounts.iter().filter(|account| resolve(&account.dir) != resolve(target.base().dir())) {
            let ids = catalog::folders_by_conversation(&account.dir)?.into_keys();
            originals.extend(ids.map(|id| (id, StartingAccount::Named(account.clone()))));
        }
        let by_folder = |transcript| originals.get(records::conversation_id(transcript)?).cloned();
        found.extend(unsigned.iter().map(|it| by_folder(it).unwrap_or(StartingAccount::Default)));
    }
    Ok(found.into_iter().unique_by(|account| account.name().to_owned()).collect())
}

fn account_of(login: &Person, resume: &Resume, target: &Target, accounts: &[Account]) -> io::Result<StartingAccount> {
    let own: Vec<_> = resume.preparation.recorded.iter().chain(&resume.preparation.left_behind).collect();
    if let Some(found) = with_login(login, target, accounts, &own)? {
        return Ok(found);
    }
    // An instance has an account's profile first, and it reaches the account's folder at the next merge.
    let survey = Survey::new(resume.ws, Reach::Beside, [])?;
    let mut all: Vec<_> = survey.current().collect();
    all.retain(|holder| holder.record.login.account.is_some() || holder.record.key.has_same_base(&target.key));
    if let Some(found) = with_login(login, target, accounts, &all)? {
        return Ok(found);
    }
    let may_be_default = accounts.is_empty() && Person::in_state_file(&target.base().state_file())?.is_none();
    Ok(if may_be_default { StartingAccount::Default } else { StartingAccount::Unknown })
}

/// The account that has this login, by the profile in its own folder or in one of `holders`.
fn with_login(
    login: &Person,
    target: &Target,
    accounts: &[Account],
    holders: &[&Instance],
) -> io::Result<Option<StartingAccount>> {
    for account in [None].into_iter().chain(accounts.iter().map(Some)) {
        let own = account.map_or(target.base().clone(), |account| Base::Custom(account.dir.clone())).state_file();
        let held = holders
            .iter()
            .filter(|it| !it.record.login.may_mix_accounts && it.record.login.account.as_ref() == account);
        for file in [own].into_iter().chain(held.map(|holder| holder.state_file())) {
            if Person::in_state_file(&file)?.is_some_and(|known| known.is(login)) {
                return Ok(Some(account.cloned().map_or(StartingAccount::Default, StartingAccount::Named)));
            }
        }
    }
    Ok(None)
}
