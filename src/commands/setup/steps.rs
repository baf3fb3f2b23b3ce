//! What is left to do after a restore of the set-up: the things that no backup holds.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::files::usual_base;
use super::plan::SetupPlan;
use crate::claude::Base;
use crate::model::{Account, Name};
use crate::resolve::{Workspace, account};
use crate::transfer::archive::keys::PLACEHOLDER;

pub enum NextStep {
    /// Arguments for claudebox, and the base to run it on unless that is the usual one.
    Run {
        base: Option<PathBuf>,
        args: Vec<String>,
    },
    PutKeyBack {
        file: PathBuf,
        placeholder: &'static str,
    },
}

/// `ws` has the config that holds after the restore.
pub fn next_steps(ws: Workspace, plan: &SetupPlan) -> io::Result<Vec<NextStep>> {
    let usual = usual_base(ws);
    let on = |base: &Base, args: &[&str]| NextStep::Run {
        base: if *base == usual { None } else { Some(base.dir().into()) },
        args: args.iter().map(ToString::to_string).collect(),
    };
    let mut steps = Vec::new();
    for (base, _) in plan.bases.iter().filter(|(base, _)| !base.has_login()) {
        steps.push(on(base, &["auth", "login"]));
    }
    for name in accounts_without_login(ws)? {
        steps.push(on(&usual, &["--account", &name, "auth", "login"]));
    }
    for (base, lacking) in &plan.bases {
        steps.extend(lacking.marketplaces.values().map(|it| on(base, &["plugin", "marketplace", "add", it])));
        steps.extend(lacking.plugins.iter().map(|id| on(base, &["plugin", "install", id])));
    }
    steps.extend(plan.keyless.iter().map(|file| NextStep::PutKeyBack { file: file.clone(), placeholder: PLACEHOLDER }));
    Ok(steps)
}

fn accounts_without_login(ws: Workspace) -> io::Result<BTreeSet<Name>> {
    let config = &ws.resolver.config;
    let named = config.ruled_accounts().map(|(_, name)| name).chain(config.accounts.keys());
    let mut names: BTreeSet<_> = named.filter(|name| &***name != Account::DEFAULT).cloned().collect();
    let is_logged_in = |dir: &Path| Base::custom(dir).has_login();
    for account in account::all(ws.resolver, ws.store)?.iter().filter(|account| is_logged_in(&account.dir)) {
        names.remove(&account.name);
    }
    Ok(names)
}
