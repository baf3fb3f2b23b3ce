//! A conversation goes on under the account that began it, unless a flag or a rule chooses.
//!
//! Claude picks the conversation only after the account is set. So this lists each that Claude may pick, and the launch
//! goes ahead if one account began them all.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;

use super::request::Request;
use super::requirement::{Effect, Hindrance, Requirement, Topic};
use super::resume;
use crate::catalog::{self, Transcript};
use crate::claude::args::{self, Resumed};
use crate::claude::owner::LoginId;
use crate::claude::{Base, folder, jobs, records, turns};
use crate::lifecycle::copies;
use crate::lifecycle::inbox::{self, Inbox};
use crate::model::Account;
use crate::os::path::{self, resolve};
use crate::ownership::Survey;
use crate::ownership::choose::Preparation;
use crate::ownership::route::Fork;
use crate::resolve::account::{self, AccountSource, ChosenAccount};
use crate::resolve::search::Reach;
use crate::resolve::{PathMap, Target, Workspace};
use crate::store::Instance;
use crate::transfer::Item;

#[derive(Clone, PartialEq)]
enum StartingAccount {
    /// The base's own login, or there is no telling.
    Default,
    Named(Account),
    /// A login that no account has now.
    Unknown,
}

/// Gives `target` the account that began the conversation, if nothing has chosen one. Returns a requirement if that
/// cannot be done.
pub fn keep(
    ws: Workspace,
    request: &Request,
    cwd: &Path,
    preparation: &Preparation,
    fork: Option<&Fork>,
    target: &mut Target,
) -> Option<Requirement> {
    target.account.as_ref().filter(|chosen| chosen.is_by_default())?;
    let resumed = request.resumed()?;
    let accounts = account::all(ws.resolver, ws.store);
    // With a single login there is no other to go on under, and `--continue` is to read nothing.
    let has_one_login = accounts.as_ref().is_ok_and(Vec::is_empty);
    let transcripts = match (resumed, fork) {
        (_, Some(fork)) => Ok(vec![fork.original.transcript.file.clone()]),
        (Resumed::Id(id), _) => Ok(vec![resume::transcript(preparation, &id)?.file]),
        (Resumed::File(file), _) => Ok(vec![Some(cwd.join(file)).filter(|file| file.exists())?]),
        _ if has_one_login => return None,
        (resumed, _) => {
            let instance = preparation.recorded.as_ref().unwrap_or(&preparation.wanted);
            conversations(ws, preparation, target).and_then(|all| Ok(pickable(all, resumed, request, cwd, instance)?))
        }
    };
    let found = transcripts.and_then(|files| Ok(starting_accounts(ws, target, preparation, &accounts?, &files)?));

    let choose = "say who pays with --account NAME, or --account default for your own login";
    let (cause, fix) = match found.as_deref() {
        Ok([] | [StartingAccount::Default]) => return None,
        Ok([StartingAccount::Named(account)]) => {
            target.account =
                Some(ChosenAccount { account: Some(account.clone()), source: AccountSource::Conversation });
            return None;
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
    Some(Requirement::defeated(hindrance, Topic::Account, "the account that began the conversation"))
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

/// A conversation that the instance will have when Claude starts.
struct Candidate {
    /// Where it can be read now.
    transcript: Transcript,
    /// The folder of `projects/` that it will be in.
    folder: String,
}

/// Those in the instance and those that this launch is about to copy into it, the latest first. A copy keeps its mtime.
fn conversations(ws: Workspace, preparation: &Preparation, target: &Target) -> Result<Vec<Candidate>> {
    let Preparation { wanted, recorded, .. } = preparation;
    let renames = PathMap::new(wanted.record.unfollowed_renames());
    let mut all = Vec::new();
    for transcript in recorded.iter().flat_map(|instance| catalog::conversations_in(&instance.dir)) {
        let transcript = transcript?;
        all.push(Candidate { folder: renames.folder(transcript.folder_name()), transcript });
    }
    let inboxes = inbox::with_news(ws, target, wanted)?;
    let mut plans: Vec<_> = inboxes.iter().map(Inbox::plan_for_news).try_collect()?;
    for pending in &wanted.record.pending {
        plans.extend(copies::plans(ws, target, wanted, pending)?.into_iter().map(|(_, plan)| plan));
    }
    for copy in plans.into_iter().flat_map(|plan| plan.copies).filter(|copy| copy.item == Item::Conversation) {
        let folder = renames.folder(copy.to.parent().map_or("", path::name));
        all.extend(Transcript::at(copy.from)?.map(|transcript| Candidate { transcript, folder }));
    }
    all.sort_by_key(|candidate| Reverse(candidate.transcript.modified));
    Ok(all)
}

/// The transcripts that Claude may pick for `--continue`, for a name, or from its list.
fn pickable(
    all: Vec<Candidate>,
    resumed: Resumed,
    request: &Request,
    cwd: &Path,
    instance: &Instance,
) -> io::Result<Vec<PathBuf>> {
    let mut picked = Vec::new();
    match resumed {
        Resumed::Latest if args::worktree(&request.args).is_none() => {
            let here = folder::name(cwd);
            for Candidate { transcript, .. } in all.into_iter().filter(|candidate| candidate.folder == here) {
                let Some(turn) = turns::first_turn(&transcript.file)? else { continue };
                // Claude passes over a background job while that runs. Some versions leave what `-p` began to another `-p`.
                let may_be_skipped = transcript.id().is_some_and(|id| jobs::has(&instance.dir, id))
                    || (turn.is_scripted && !args::prints(&request.args));
                picked.push(transcript.file);
                if !may_be_skipped {
                    break;
                }
            }
            return Ok(picked);
        }
        Resumed::Name(name) => {
            let name = name.to_string_lossy().split_whitespace().join(" ").to_lowercase();
            for Candidate { transcript, .. } in &all {
                if turns::title(&transcript.file)?.to_lowercase() == name {
                    picked.push(transcript.file.clone());
                }
            }
        }
        _ => {}
    }
    // Without a title that matches, Claude opens its list.
    Ok(if picked.is_empty() { all.into_iter().map(|candidate| candidate.transcript.file).collect() } else { picked })
}

/// Each account that began one of the transcripts.
fn starting_accounts(
    ws: Workspace,
    target: &Target,
    preparation: &Preparation,
    accounts: &[Account],
    transcripts: &[PathBuf],
) -> io::Result<Vec<StartingAccount>> {
    let accounts: Vec<_> = accounts.iter().filter(|account| account.dir.is_dir()).cloned().collect();
    let mut logins = Vec::new();
    let mut unsigned = Vec::new();
    for transcript in transcripts {
        match LoginId::that_began(transcript)? {
            Some(login) => logins.push(login),
            None => unsigned.push(transcript),
        }
    }
    let mut found = Vec::new();
    for login in logins.iter().unique() {
        found.push(account_of(ws, login, target, preparation, &accounts)?);
    }
    if !unsigned.is_empty() {
        // A transcript that names no login goes by the account's folder that has its original.
        let mut originals = HashMap::new();
        for account in accounts.iter().filter(|account| resolve(&account.dir) != resolve(target.base().dir())) {
            let ids = catalog::folders_by_conversation(&account.dir)?.into_keys();
            originals.extend(ids.map(|id| (id, StartingAccount::Named(account.clone()))));
        }
        let by_folder = |transcript| originals.get(records::conversation_id(transcript)?).cloned();
        found.extend(unsigned.into_iter().map(|it| by_folder(it).unwrap_or(StartingAccount::Default)));
    }
    Ok(found.into_iter().unique_by(|account| account.name().to_owned()).collect())
}

fn account_of(
    ws: Workspace,
    login: &LoginId,
    target: &Target,
    preparation: &Preparation,
    accounts: &[Account],
) -> io::Result<StartingAccount> {
    let own: Vec<_> = preparation.recorded.iter().chain(&preparation.left_behind).collect();
    if let Some(found) = with_login(login, target, accounts, &own)? {
        return Ok(found);
    }
    // An instance has an account's profile first, and it reaches the account's folder at the next merge.
    let survey = Survey::new(ws, Reach::Beside, [])?;
    let mut all: Vec<_> = survey.current().collect();
    all.retain(|holder| holder.record.login.account.is_some() || holder.record.key.has_same_base(&target.key));
    if let Some(found) = with_login(login, target, accounts, &all)? {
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
