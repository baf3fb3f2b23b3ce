//! What a resumed conversation needs: the account that began it, and a folder in which it may go on.

use std::io;
use std::path::{Path, PathBuf};

use super::request::Request;
use super::requirement::{Effect, Hindrance, Requirement, Topic};
use crate::catalog;
use crate::claude::Base;
use crate::claude::args::Resumed;
use crate::claude::owner::LoginId;
use crate::model::Account;
use crate::os::path::resolve;
use crate::ownership::Survey;
use crate::ownership::choose::Preparation;
use crate::resolve::account::{self, AccountSource, ChosenAccount};
use crate::resolve::search::Reach;
use crate::resolve::{Target, Workspace};
use crate::store::Instance;

enum StartingAccount {
    /// The base's own login, or there is no telling.
    Default,
    Named(Account),
    /// A login that no account has now.
    Unknown,
    /// It may be any, since only Claude knows which conversation is meant.
    Any,
}

/// A conversation whose folder is `gone` goes on in `cwd`. That is refused where it would take a guarded project's
/// files into another's history.
pub fn guard_of_host(ws: Workspace, target: &Target, gone: &Path, cwd: &Path) -> Option<Requirement> {
    let host = ws.resolver.project_at(cwd);
    let was_part_of_host = target.pinned.is_none() && gone.starts_with(&host.root);
    if !host.settings.guard() || was_part_of_host {
        return None;
    }
    let cause = format!("that conversation's project is gone from {}, and it would go on in this one", gone.display());
    let fix = "resume it where its project is now, or in a folder with no guard; --move gives it to this project";
    let what = format!("the guard of {}", host.root.display());
    Some(Requirement::defeated(Hindrance::new(Effect::Refuse, cause, fix), Topic::Guard, what))
}

/// Gives `target` the account that began the conversation, where no flag or rule chooses one. Returns a requirement if
/// that cannot be done.
pub fn keep_account(
    ws: Workspace,
    request: &Request,
    cwd: &Path,
    preparation: &Preparation,
    target: &mut Target,
) -> Option<Requirement> {
    target.account.as_ref().filter(|chosen| chosen.is_by_default())?;
    let transcript = match request.resumed()? {
        Resumed::Id(id) => Some(transcript(preparation, &id)?),
        Resumed::File(file) => Some(cwd.join(file)),
        Resumed::Name(_) => None,
    };
    let cause = match starting_account(ws, target, preparation, transcript) {
        Ok(StartingAccount::Default) => return None,
        Ok(StartingAccount::Named(account)) => {
            target.account = Some(ChosenAccount { account: Some(account), source: AccountSource::Conversation });
            return None;
        }
        Ok(StartingAccount::Unknown) => "none of your accounts has that login now".into(),
        Ok(StartingAccount::Any) => "claudebox finds a conversation by its id or its file, not by its name".into(),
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
    Some(catalog::with_id(&preparation.recorded.as_ref()?.dir, id).pop()?.file)
}

fn starting_account(
    ws: Workspace,
    target: &Target,
    preparation: &Preparation,
    transcript: Option<PathBuf>,
) -> io::Result<StartingAccount> {
    let mut accounts = account::all(ws.resolver, ws.store)?;
    accounts.retain(|account| account.dir.is_dir());
    let Some(transcript) = transcript else {
        return Ok(if accounts.is_empty() { StartingAccount::Default } else { StartingAccount::Any });
    };
    let Some(login) = LoginId::that_began(&transcript)? else {
        let is_in_folder = |account: &Account| {
            let dir = resolve(&account.dir);
            resolve(&transcript).starts_with(&dir) && dir != resolve(target.base().dir())
        };
        return Ok(accounts.into_iter().find(is_in_folder).map_or(StartingAccount::Default, StartingAccount::Named));
    };

    let own: Vec<_> = preparation.recorded.iter().chain(&preparation.left_behind).collect();
    if let Some(found) = with_login(&login, target, &accounts, &own)? {
        return Ok(found);
    }
    // An instance has an account's profile first, and it reaches the account's folder at the next merge. One that
    // cannot be opened is no help, and the launch warns if no other is.
    let survey = Survey::new(ws, Reach::Beside, [])?;
    let mut all: Vec<_> = survey.current().collect();
    all.retain(|holder| holder.record.login.account.is_some() || holder.record.key.has_same_base(&target.key));
    if let Some(found) = with_login(&login, target, &accounts, &all)? {
        return Ok(found);
    }
    let may_be_default = accounts.is_empty() && LoginId::in_state_file(&target.base().state_file())?.is_none();
    Ok(if may_be_default { StartingAccount::Default } else { StartingAccount::Unknown })
}

/// The account that has this login, by the profile in its own folder or in one of `holders`.
fn with_login(
    login: &LoginId,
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
            if LoginId::in_state_file(&file)?.is_some_and(|known| known.matches(login)) {
                return Ok(Some(account.cloned().map_or(StartingAccount::Default, StartingAccount::Named)));
            }
        }
    }
    Ok(None)
}
