//! Keeping a project's rules through a rename, a move or a restore.
//!
//! A rule follows a rename of its own folder. A project that leaves the folder loses the rule: the launch is refused if
//! that changes who pays or drops a restriction, and warns once otherwise.

use std::io;
use std::path::Path;

use itertools::Itertools;
use serde_json::Value;

use super::requirement::{Effect, Hindrance, Requirement, Topic};
use crate::failure::Failure;
use crate::lifecycle::Event;
use crate::model::Identity;
use crate::ownership::choose::{self, Preparation};
use crate::ownership::offers::Offer;
use crate::ownership::rules;
use crate::resolve::account::AccountSource;
use crate::resolve::{BaseSource, Target, Workspace};
use crate::store::{GivenSetting, RepositoryNote, RuleFolder};

/// What the project had and does not have here.
pub fn lost(ws: Workspace, preparation: &Preparation, target: &Target) -> Vec<Requirement> {
    check(ws, preparation, target).unwrap_or_else(|e| vec![unchecked(e.into())])
}

/// For `--plain`, which has only a payer to lose, and settles nothing.
pub fn lost_account(ws: Workspace, target: &Target) -> Vec<Requirement> {
    match choose::plan(ws, &Target { account: None, ..target.clone() }) {
        Ok(plan) => lost(ws, &plan, target).into_iter().filter(|it| it.topic == Topic::Account).collect(),
        Err(e) => vec![unchecked(e)],
    }
}

/// Notes the rules of a launch that goes ahead, by their folders and by the repository. So each loss is said once.
pub fn remember(ws: Workspace, target: &Target) -> io::Result<()> {
    let Workspace { store, resolver, .. } = ws;
    let project = &target.project;
    if !target.settles_rules() {
        return Ok(());
    }
    let Some(repository) = Identity::of(&project.natural_root) else { return Ok(()) };
    let config = if project.settings.rules.is_empty() { None } else { resolver.config.file.as_ref() };
    let given = project.settings.given(&repository.path);
    let rules = project.settings.rules.iter().map(|rule| rule.origin.path.clone()).collect();
    let note = config.map(|config| RepositoryNote { config: config.clone(), path: repository.path, rules, given });
    if store.repository_note(repository.id).ok().as_ref() != Some(&note) {
        store.save_repository_note(repository.id, note.as_ref())?;
    }
    let Some(config) = config else { return Ok(()) };
    let noted = store.rule_folders().ok();
    let mut folders = noted.clone().unwrap_or_default();
    folders.retain(|it| it.config != *config || resolver.config.origins().any(|rule| rule.path == it.folder.path));
    for rule in project.settings.rules.iter().filter(|rule| rule.origin.renamed_from.is_none()) {
        let folder = Identity::of(&rule.origin.path).map(|folder| RuleFolder { config: config.clone(), folder });
        folders.extend(folder.filter(|folder| !folders.contains(folder)));
    }
    if noted.as_ref() == Some(&folders) { Ok(()) } else { store.save_rule_folders(&folders) }
}

fn unchecked(cause: anyhow::Error) -> Requirement {
    let hindrance = Hindrance::new(Effect::Warn, format_args!("{cause:#}"), "--account NAME chooses the login");
    Requirement::defeated(hindrance, Topic::Account, "the check that no move has cost this project a rule")
}

/// A warning for each rule that has followed its folder, with the line to mend.
pub fn renamed_rules(ws: Workspace, target: &Target) -> impl Iterator<Item = Event> {
    let config = ws.resolver.config.file.as_deref().unwrap_or(Path::new("the config")).display();
    target.project.settings.rules.iter().filter_map(move |rule| {
        let (old, new) = (rule.origin.renamed_from.as_ref()?.display(), rule.origin.path.display());
        let cause = format!("{old} was renamed to {new}, where its rule still applies");
        let fix = format!("put the new path at {config}:{}", rule.origin.line);
        Some(Event::Warning(Failure::general(cause).hint(fix).into()))
    })
}

fn check(ws: Workspace, preparation: &Preparation, target: &Target) -> io::Result<Vec<Requirement>> {
    let project = &target.project;
    let has_chosen = target.account.as_ref().is_some_and(|chosen| chosen.source == AccountSource::Flag);
    if let Some(absent) = &preparation.recorded
        && target.pinned.is_some()
        && !has_chosen
        && project.settings.rules.is_empty()
        && !ws.resolver.config.rules.is_empty()
        && rules::was_ruled(ws, absent)?
    {
        let cause = format!("that project is no longer at {}, and nor is its rule", absent.root.display());
        let fix = "launch once in the folder where the project is now, or choose a login with --account NAME";
        return Ok(vec![Requirement::defeated(Hindrance::new(Effect::Refuse, cause, fix), Topic::Account, "its rule")]);
    }
    let mut given = rules::left_behind(ws, project, preparation.recorded.as_ref())?;
    given.extend(preparation.given.iter().cloned());
    if given.is_empty() {
        return Ok(Vec::new());
    }
    let now = project.settings.given(&project.natural_root);
    let is_new = |setting: &GivenSetting| !given.iter().any(|old| is_alike(old, setting));
    let names_an_account =
        project.settings.account().is_some_and(|it| !given.iter().any(|old| old.value == **it.value));
    let has_new_payer = names_an_account || now.iter().any(|setting| setting.pays && is_new(setting));
    let mut lost: Vec<Requirement> = Vec::new();
    for old in given.iter().filter(|old| !now.iter().any(|setting| is_alike(old, setting))) {
        let (topic, what) = describe(old);
        if (old.key == "base" && target.base_source == BaseSource::Record) || lost.iter().any(|it| it.what == what) {
            continue;
        }
        let is_replaced = now.iter().any(|setting| setting.key == old.key && is_new(setting));
        let is_at_stake = (old.pays && !has_new_payer) || (old.restricts && !is_replaced);
        let hindrance = match (is_at_stake, has_chosen) {
            (_, true) if old.key == "account" => continue,
            (true, false) => Hindrance::new(Effect::Refuse, cause(old, preparation, target), way_out(&given)),
            _ => Hindrance::new(
                Effect::Warn,
                cause(old, preparation, target),
                "to keep it all, mend the rule's path in the config",
            ),
        };
        lost.push(Requirement::defeated(hindrance, topic, what));
    }
    Ok(lost)
}

/// On another machine, the same layer or base may lie at another path.
fn is_alike(a: &GivenSetting, b: &GivenSetting) -> bool {
    a.key == b.key
        && match (&a.value, &b.value) {
            (Value::String(a), Value::String(b)) => Path::new(a).file_name() == Path::new(b).file_name(),
            (a, b) => a == b,
        }
}

fn describe(setting: &GivenSetting) -> (Topic, String) {
    let key = &setting.key;
    let what = match &setting.value {
        Value::String(text) => format!("the {key} {text}"),
        Value::Bool(_) => format!("the {key}"),
        Value::Object(variables) => {
            format!("the rule's {}", variables.keys().join(" and "))
        }
        Value::Array(entries) if key == "isolate" => {
            format!("the isolation of {}", entries.iter().filter_map(Value::as_str).join(" and "))
        }
        _ => format!("the rule's {key}"),
    };
    let topic = match key.as_str() {
        "guard" => Topic::Guard,
        "layer" => Topic::Layers,
        "isolate" => Topic::Isolate,
        "args" => Topic::Args,
        "recall" => Topic::Recall,
        _ if setting.pays => Topic::Account,
        _ => Topic::Settings,
    };
    (topic, what)
}

fn cause(lost: &GivenSetting, preparation: &Preparation, target: &Target) -> String {
    let root = lost.root.display();
    if preparation.offers.iter().any(Offer::is_of_a_lookalike) {
        format!("this may be the project that was at {root}, and no rule gives it the same here")
    } else if lost.root == target.project.root || lost.root == target.project.natural_root {
        "this project's history was restored, and no rule gives it the same here".into()
    } else {
        format!("this project was at {root}, and no rule gives it the same here")
    }
}

fn way_out(given: &[GivenSetting]) -> String {
    match given.iter().rfind(|setting| setting.key == "account").and_then(|account| account.value.as_str()) {
        Some(name) => {
            format!("mend the rule in the config, or choose once: claudebox --account {name} (or --account default)")
        }
        None => "mend the rule in the config, or go on without it: claudebox --account default".into(),
    }
}
