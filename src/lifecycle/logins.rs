//! Noticing that a named account has become someone else, or the same person as another account.

use anyhow::Result;

use super::event::Event;
use crate::claude::Base;
use crate::claude::person::Person;
use crate::failure::Failure;
use crate::model::Account;
use crate::resolve::{Workspace, account};
use crate::user_state::identity;

pub struct LoginProblem {
    pub what: String,
    pub fix: String,
}

impl From<LoginProblem> for Event {
    fn from(problem: LoginProblem) -> Self {
        Self::Warning(Failure::general(problem.what).hint(problem.fix).into())
    }
}

/// For a launch. An account's first person is remembered, and another is reported until the user confirms the change.
/// Two accounts for one person may be meant, so that is said once.
pub fn check(ws: Workspace, base: &Base, account: &Account) -> Result<Vec<LoginProblem>> {
    let Some(person) = person_of(account) else { return Ok(Vec::new()) };
    match identity::remembered(ws.store, account)? {
        Some(remembered) if remembered.is(&person) => return Ok(Vec::new()),
        Some(_) => {}
        None => identity::remember(ws.store, account, &person)?,
    }
    Ok(problems(ws, base, &account::all(ws.resolver, ws.store)?, |name| name == account.name.as_str()))
}

/// What is amiss with the accounts whose names `is_wanted` picks. This writes nothing.
pub fn problems(
    ws: Workspace,
    base: &Base,
    accounts: &[Account],
    is_wanted: impl Fn(&str) -> bool,
) -> Vec<LoginProblem> {
    let log_in = |name: &str| {
        format!("sign in to claude.ai in your browser as the right person, then: claudebox --account {name} auth login")
    };
    let mut seen = Vec::from_iter(
        Person::in_state_file(&base.state_file()).ok().flatten().map(|it| (Account::DEFAULT, base.dir(), it)),
    );
    let mut problems = Vec::new();
    for account in accounts {
        let Some(person) = person_of(account) else { continue };
        let name = account.name.as_str();
        if let Ok(Some(before)) = identity::remembered(ws.store, account)
            && is_wanted(name)
            && !before.is(&person)
        {
            let (was, is) = (before.name_beside(Some(&person)), person.name_beside(Some(&before)));
            problems.push(LoginProblem {
                what: format!("the account {name} was {was}, and is now logged in as {is}"),
                fix: format!("{}; or if the change is right: claudebox --accounts --confirm {name}", log_in(name)),
            });
        }
        // An account may be another name for the base's own folder.
        let twins = seen.iter().filter(|(_, dir, other)| other.is(&person) && *dir != account.dir);
        for (twin, ..) in twins.filter(|(twin, ..)| is_wanted(name) || is_wanted(twin)) {
            problems.push(LoginProblem {
                what: format!("the accounts {twin} and {name} are both logged in as {}", person.name_beside(None)),
                fix: format!("if one is wrong, {}", log_in(if *twin == Account::DEFAULT { name } else { "NAME" })),
            });
        }
        seen.push((name, &account.dir, person));
    }
    problems
}

/// A state file that cannot be read is reported by whatever merges it.
fn person_of(account: &Account) -> Option<Person> {
    identity::logged_in(account).ok()?
}
