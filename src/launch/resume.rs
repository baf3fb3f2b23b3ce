//! The account under which a resumed conversation goes on, where no flag or rule chooses one.

use std::io;
use std::path::PathBuf;

use super::request::Request;
use super::requirement::{Effect, Hindrance, Requirement, Topic};
use crate::catalog;
use crate::claude::owner::LoginId;
use crate::claude::{Base, args};
use crate::model::Account;
use crate::os::path::resolve;
use crate::ownership::choose::Preparation;
use crate::resolve::account::{self, AccountSource, ChosenAccount};
use crate::resolve::{Target, Workspace};

enum Beginner {
    /// The base's own login, or there is no telling.
    Default,
    Named(Account),
    /// A login that no account has now.
    Unknown,
}

/// Gives `target` the account that began the conversation. Returns a requirement if that cannot be done.
pub fn keep_account(
    ws: Workspace,
    request: &Request,
    preparation: &Preparation,
    target: &mut Target,
) -> Option<Requirement> {
    target.account.as_ref().filter(|chosen| chosen.is_by_default())?;
    let id = args::resumed_id(&request.args[request.flags_at()?..])?;
    let cause = match beginner(ws, target, preparation, transcript(preparation, &id)?) {
        Ok(Beginner::Default) => return None,
        Ok(Beginner::Named(account)) => {
            target.account = Some(ChosenAccount { account: Some(account), source: AccountSource::Conversation });
            return None;
        }
        Ok(Beginner::Unknown) => "none of your accounts has that login now".into(),
        Err(e) => e.to_string(),
    };
    let hindrance =
        Hindrance::new(Effect::Warn, cause, "it goes on under the base's own; --account NAME chooses another");
    Some(Requirement::defeated(hindrance, Topic::Account, "the account that began this conversation"))
}

fn transcript(preparation: &Preparation, id: &str) -> Option<PathBuf> {
    if let Some(version) = &preparation.resumed {
        return Some(version.transcript.file.clone());
    }
    let mut holders = preparation.recorded.iter().chain(&preparation.left_behind);
    holders.find_map(|holder| catalog::with_id(&holder.dir, id).pop()).map(|transcript| transcript.file)
}

fn beginner(ws: Workspace, target: &Target, preparation: &Preparation, transcript: PathBuf) -> io::Result<Beginner> {
    let mut accounts = account::all(ws.resolver, ws.store)?;
    accounts.retain(|account| account.dir.is_dir());
    let Some(login) = LoginId::that_began(&transcript)? else {
        let is_in_folder = |account: &Account| {
            let dir = resolve(&account.dir);
            resolve(&transcript).starts_with(&dir) && dir != resolve(target.base().dir())
        };
        return Ok(accounts.into_iter().find(is_in_folder).map_or(Beginner::Default, Beginner::Named));
    };

    // An instance has an account's profile first: it reaches the account's folder at the next merge.
    let holders = preparation.recorded.iter().chain(&preparation.left_behind);
    let holders: Vec<_> = holders.filter(|holder| !holder.record.login.is_contested).collect();
    let logins_of = |account: Option<&Account>| {
        let own = account.map_or(target.base().clone(), |account| Base::Custom(account.dir.clone())).state_file();
        let held = holders.iter().filter(|holder| holder.record.login.account.as_ref() == account);
        let files = held.map(|holder| holder.state_file()).chain([own]);
        files.filter_map(|file| LoginId::in_state_file(&file).transpose()).collect::<io::Result<Vec<_>>>()
    };
    let defaults = logins_of(None)?;
    if defaults.iter().any(|default| default.matches(&login)) {
        return Ok(Beginner::Default);
    }
    for account in accounts {
        if logins_of(Some(&account))?.iter().any(|named| named.matches(&login)) {
            return Ok(Beginner::Named(account));
        }
    }
    Ok(if defaults.is_empty() { Beginner::Default } else { Beginner::Unknown })
}
