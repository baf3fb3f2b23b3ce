//! Which login a launch uses. An account is only a login: a small config dir in which Claude keeps it.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use super::project::Project;
use super::resolver::Resolver;
use crate::failure::Failure;
use crate::model::{Account, Name};
use crate::os::{fs, path};
use crate::store::Store;

#[derive(Clone, Copy, PartialEq)]
pub enum AccountSource {
    Default,
    Flag,
    OuterLaunch,
    Rule,
    /// The account began the conversation that is being resumed.
    Conversation,
}

#[derive(Clone)]
pub struct ChosenAccount {
    /// `None` is the base's own login.
    pub account: Option<Account>,
    pub source: AccountSource,
}

impl ChosenAccount {
    /// The flag beats an outer launch in the same project, which beats the rule. An account that does not
    /// exist is an error, unless this launch is to create it.
    pub fn new(
        resolver: &Resolver,
        store: &Store,
        project: &Project,
        flag: Option<&Name>,
        may_be_new: bool,
    ) -> Result<Self, Failure> {
        let (name, source) = if let Some(name) = flag {
            (name.clone(), AccountSource::Flag)
        } else if let Some(name) = of_outer_launch(resolver, store, project) {
            (name, AccountSource::OuterLaunch)
        } else if let Some(rule) = project.settings.account() {
            (rule.value.clone(), AccountSource::Rule)
        } else {
            return Ok(Self { account: None, source: AccountSource::Default });
        };
        if name.as_str() == Account::DEFAULT {
            return Ok(Self { account: None, source });
        }
        let dir =
            resolver.config.accounts.get(&name).cloned().unwrap_or_else(|| store.accounts_dir().join(name.as_str()));
        if !may_be_new && !dir.is_dir() {
            return Err(unknown(resolver, store, &name, &dir));
        }
        check_case(resolver, store, &name, &dir)?;
        Ok(Self { account: Some(Account { name, dir }), source })
    }

    /// Whether this is the base's own login only because nothing asked for another.
    pub fn is_by_default(&self) -> bool {
        self.account.is_none() && matches!(self.source, AccountSource::Default | AccountSource::OuterLaunch)
    }

    pub fn name(&self) -> &str {
        self.account.as_ref().map_or(Account::DEFAULT, |account| &account.name)
    }
}

/// The account of the launch that this one runs inside, if that launch is in the same project and is still open.
fn of_outer_launch(resolver: &Resolver, store: &Store, project: &Project) -> Option<Name> {
    let name = resolver.env.outer_account(&project.root)?;
    let is_open = resolver.env.outer_instance().is_none_or(|dir| store.is_in_use_now(&dir).unwrap_or(true));
    if is_open { Some(name) } else { None }
}

/// Fails where the disk ignores case, and `dir` is really the folder of an account with another name.
pub fn check_case(resolver: &Resolver, store: &Store, name: &Name, dir: &Path) -> Result<(), Failure> {
    if !dir.is_dir() || resolver.config.accounts.contains_key(name) {
        return Ok(());
    }
    let accounts = all(resolver, store).map_err(Failure::general)?;
    let Some(twin) = twin_in_another_case(name, &accounts) else { return Ok(()) };
    Err(Failure::usage(format!("there is no account `{name}`, and this disk ignores case, so it would be `{twin}`"))
        .hint(format!("type --account {twin}, or choose another name")))
}

/// The account whose name differs from `name` only in case, unless another has exactly that name.
fn twin_in_another_case<'a>(name: &Name, accounts: &'a [Account]) -> Option<&'a Name> {
    if accounts.iter().any(|account| account.name == *name) {
        return None;
    }
    accounts.iter().map(|account| &account.name).find(|known| known.eq_ignore_ascii_case(name))
}

/// The named accounts: those that claudebox made, and those that the config lists.
pub fn all(resolver: &Resolver, store: &Store) -> io::Result<Vec<Account>> {
    let mut all = BTreeMap::<Name, _>::new();
    for dir in fs::entries(&store.accounts_dir())? {
        if let Ok(name) = path::name(&dir).parse()
            && fs::is_dir(&dir)?
        {
            all.insert(name, dir);
        }
    }
    all.extend(resolver.config.accounts.clone());
    Ok(all.into_iter().map(|(name, dir)| Account { name, dir }).collect())
}

/// Whether the base's own login is known to be the only one.
pub fn has_only_default(resolver: &Resolver, store: &Store) -> bool {
    all(resolver, store).is_ok_and(|named| named.is_empty())
}

/// The error for an account whose folder, `dir`, does not exist.
pub fn unknown(resolver: &Resolver, store: &Store, name: &Name, dir: &Path) -> Failure {
    let accounts = all(resolver, store).unwrap_or_default();
    let mut known = vec![Account::DEFAULT];
    known.extend(accounts.iter().filter(|account| account.dir.is_dir()).map(|account| account.name.as_str()));
    let problem = if resolver.config.accounts.contains_key(name) {
        format!("the config puts the account `{name}` in {}, which does not exist", dir.display())
    } else {
        format!("there is no account `{name}`")
    };
    Failure::usage(format!("{problem}; the known ones are: {}", known.join(", ")))
        .hint(format!("to create it: claudebox --account {name} auth login"))
}

#[test]
fn a_name_that_only_the_disk_takes_for_an_accounts_is_refused() {
    let name = |text: &str| text.parse::<Name>().unwrap();
    let accounts = ["work", "Home", "home"].map(|text| Account { name: name(text), dir: text.into() });
    let is_accepted = |text| twin_in_another_case(&name(text), &accounts).is_none();
    assert_eq!(["work", "Work", "Home", "home"].map(is_accepted), [true, false, true, true]);
}
