//! What a project has lost by a move or a restore to where its rules do not reach.

use std::path::Path;

use super::requirement::{Effect, Hindrance, Requirement, Topic};
use crate::claude::Base;
use crate::os::path::resolve;
use crate::ownership::choose::{self, Preparation};
use crate::ownership::offers::Offer;
use crate::resolve::account::AccountSource;
use crate::resolve::{BaseSource, Target, Workspace};
use crate::store::FormerRules;

/// A launch that goes ahead in the project takes the former rules off the record, so each of these is said once.
pub fn lost(preparation: &Preparation, target: &Target) -> Vec<Requirement> {
    preparation.former_rules.iter().flat_map(|former| compare(former, &preparation.offers, target)).collect()
}

/// For `--plain`, which has no guard or layer to lose, and leaves the record as it is.
pub fn lost_account(ws: Workspace, target: &Target) -> Vec<Requirement> {
    if !target.account.as_ref().is_some_and(|chosen| chosen.is_by_default()) {
        return Vec::new();
    }
    match choose::plan(ws, &Target { account: None, ..target.clone() }) {
        Ok(plan) => lost(&plan, target).into_iter().filter(|it| it.topic == Topic::Account).collect(),
        Err(e) => {
            let hindrance = Hindrance::new(Effect::Warn, format_args!("{e:#}"), "--account NAME chooses the login");
            vec![Requirement::defeated(hindrance, Topic::Account, "the check that no move has cost it an account")]
        }
    }
}

fn compare(former: &FormerRules, offers: &[Offer], target: &Target) -> Vec<Requirement> {
    const FIND_IT: &str = "launch once in the folder where the project is now";
    let rules = &target.project.settings;
    let is_absent = target.pinned.is_some();
    let is_a_guess = offers.iter().any(Offer::is_of_a_lookalike);
    let root = former.root.display();
    let cause = if is_absent {
        format!("that project is no longer at {root}, and no rule gives it the same there")
    } else if is_a_guess {
        format!("this may be the project that was at {root}, and no rule gives it the same here")
    } else if former.root == target.project.root || former.root == target.project.natural_root {
        "this project's history was restored, and no rule gives it the same here".into()
    } else {
        format!("this project was at {root}, and no rule gives it the same here")
    };
    let mut lost = Vec::new();
    let fix = if is_absent { FIND_IT } else { "to keep them, mend the rule's path in the config" };
    let hindrance = Hindrance::new(Effect::Warn, &cause, fix);
    if let (Some(name), Some(chosen)) = (former.account.as_deref(), &target.account) {
        let what = format!("the account {name}");
        if chosen.is_by_default() {
            let choice = format!("claudebox --account {name} (or --account default)");
            let fix = if is_absent {
                format!("{FIND_IT}, or choose: {choice}")
            } else {
                format!("mend the rule in the config, or choose once: {choice}")
            };
            lost.push(Requirement::defeated(Hindrance::new(Effect::Refuse, &cause, fix), Topic::Account, what));
        } else if chosen.source == AccountSource::Rule && chosen.name() != name {
            lost.push(Requirement::defeated(hindrance.clone(), Topic::Account, what));
        }
    }
    // A rule's base that is gone has been moved to where the rule now says.
    let has_other_rule = target.base_source == BaseSource::Rule;
    let is_lost = |base: &&Base| base.dir() != resolve(target.base().dir()) && (!has_other_rule || base.dir().exists());
    if let Some(base) = former.base.as_ref().filter(is_lost).filter(|_| target.base_source != BaseSource::Record) {
        let is_unchosen = !has_other_rule && target.account.as_ref().is_some_and(|it| it.is_by_default());
        let changes_login = is_unchosen && base.has_login();
        let fix = "mend the rule in the config, or go on without it: claudebox --account default";
        let hindrance = if changes_login { Hindrance::new(Effect::Refuse, &cause, fix) } else { hindrance.clone() };
        lost.push(Requirement::defeated(hindrance, Topic::Account, format_args!("the base {}", base.dir().display())));
    }
    if former.guard && !rules.guard() {
        lost.push(Requirement::defeated(hindrance.clone(), Topic::Guard, "the guard"));
    }
    // On another machine, the same layer may lie at another path.
    let is_kept = |layer: &Path| rules.layers().any(|it| it.value.file_name() == layer.file_name());
    for layer in former.layers.iter().filter(|layer| !is_kept(layer)) {
        lost.push(Requirement::defeated(
            hindrance.clone(),
            Topic::Layers,
            format_args!("the layer {}", layer.display()),
        ));
    }
    for entry in former.isolate.iter().filter(|entry| !rules.isolate().contains(entry)) {
        lost.push(Requirement::defeated(hindrance.clone(), Topic::Isolate, format_args!("the isolation of {entry}")));
    }
    lost
}
