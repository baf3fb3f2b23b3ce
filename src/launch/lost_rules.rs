//! What a launch has lost where a rule's path no longer reaches: after a move or a restore, in a resume or a fork, and in
//! a terminal that reads another config.
//!
//! The launch is refused if it would change who pays or drop a restriction. Any other loss by a move gets one warning.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

use super::requirement::{Effect, Hindrance, Requirement, Topic};
use super::resume::{self, Resume};
use crate::claude::args::Resumed;
use crate::failure::Failure;
use crate::lifecycle::Event;
use crate::model::Account;
use crate::ownership::choose::{self, Preparation};
use crate::ownership::offers::Offer;
use crate::ownership::rules;
use crate::resolve::ProjectSettings;
use crate::resolve::account::AccountSource;
use crate::resolve::config::Config;
use crate::resolve::rule::Rule;
use crate::resolve::{BaseSource, Project, Target, Workspace, env};
use crate::store::GivenSetting;
use crate::ui;

/// What a launch in `cwd` should have by some rule, and does not have.
pub fn of_project(ws: Workspace, preparation: &Preparation, target: &Target, cwd: &Path) -> Vec<Requirement> {
    let found = [by_move(ws, preparation, target), by_other_config(ws, target, cwd)];
    let lost = found.into_iter().flat_map(|it| it.unwrap_or_else(|e| vec![unchecked(e, target)]));
    lost.chain(rival_payers(ws, target)).unique_by(|it| it.what.clone()).collect()
}

/// The same for `--plain`, which has only a payer to lose, and settles nothing.
pub fn of_plain_launch(ws: Workspace, target: &Target, cwd: &Path) -> Vec<Requirement> {
    match choose::plan(ws, &Target { account: None, ..target.clone() }) {
        Ok(plan) => of_project(ws, &plan, target, cwd).into_iter().filter(|it| it.topic == Topic::Account).collect(),
        Err(e) => vec![unchecked(e, target)],
    }
}

/// The payers that a conversation would leave behind: that of another project in a fork, or that of a rule over only
/// the worktree or subfolder which it ran in. Restrictions are about the files there, and do not go along.
pub fn of_conversation(resume: &Resume, target: &Target) -> Vec<Requirement> {
    let mut given = match resume.fork {
        Some(fork) => fork.project.settings.given(&fork.project.root),
        None => match given_to_candidates(resume, target) {
            Ok(given) => given,
            // Unlike a lost note, a transcript that cannot be read puts the payer in doubt.
            Err(e) => return vec![unchecked(Failure::general(format!("{e:#}")).into(), target)],
        },
    };
    let has_its_account = target.account.as_ref().is_some_and(|it| it.source == AccountSource::Conversation);
    given.retain(|setting| setting.pays && !(has_its_account && setting.key == "account"));
    compare(target, &given, |lost| {
        let folder = short(resume.ws, &lost.root);
        let (subject, verb) = match (resume.fork, &resume.way) {
            (Some(_), _) => ("this fork", "fork"),
            (None, Resumed::Id(_) | Resumed::File(_)) => ("this conversation", "resume"),
            (None, _) => ("a conversation that Claude may pick", "resume"),
        };
        (format!("{subject} would leave the rule for {folder}"), format!("{verb} it in {folder}"))
    })
}

/// What the rules give in the folders of the conversations that Claude may pick.
fn given_to_candidates(resume: &Resume, target: &Target) -> Result<Vec<GivenSetting>> {
    let config = &resume.ws.resolver.config;
    let may_be_lost = |rule: &Rule| !target.project.settings.has(rule) && !rule.payer().is_empty();
    // `--continue` stays in the launch's own folder.
    if matches!(resume.way, Resumed::Latest) || !config.rules.iter().any(may_be_lost) {
        return Ok(Vec::new());
    }
    let moves = resume.moves_since(target);
    let folders = resume::ran_in(&resume.candidates(target)?)?.into_iter().map(|folder| moves.apply(&folder));
    Ok(folders.flat_map(|folder| config.settings_for(&folder).given(&folder)).collect())
}

/// A [`Failure`], such as a config that cannot be used, may hide a payer. Trouble with claudebox's own notes does not
/// stop Claude.
fn unchecked(cause: anyhow::Error, target: &Target) -> Requirement {
    let effect = if cause.is::<Failure>() && !target.has_chosen_account() { Effect::Refuse } else { Effect::Warn };
    let hindrance = Hindrance::new(effect, format_args!("{cause:#}"), "mend that, or say who pays with --account NAME");
    Requirement::defeated(hindrance, Topic::Account, "any rule that this project or conversation had before")
}

/// A warning for each rule that has followed its folder, with the line to mend.
pub fn renamed(ws: Workspace, target: &Target) -> impl Iterator<Item = Event> {
    target.project.settings.rules.iter().filter_map(move |rule| {
        let (old, new) = (rule.origin.renamed_from.as_ref()?.display(), rule.origin.path.display());
        let cause = format!("{old} was renamed to {new}, where its rule still applies");
        let fix = format!("put the new path at {}", line_of(ws, rule));
        Some(Event::Warning(Failure::general(cause).hint(fix).into()))
    })
}

fn by_move(ws: Workspace, preparation: &Preparation, target: &Target) -> Result<Vec<Requirement>> {
    let (project, config) = (&target.project, &ws.resolver.config);
    // A resume has led to an instance whose project is gone. Its rule may have been given the new path.
    if let (Some(instance), Some(_)) = (&preparation.recorded, &target.pinned) {
        return Ok(compare(target, &rules::to_pass_on(ws, instance), |lost| {
            let cause =
                format!("the project has left {}, and the config has no rule for that path now", short(ws, &lost.root));
            (cause, "launch once in the folder where the project is now".into())
        }));
    }
    let mut given = rules::left_behind(ws, project, preparation.recorded.as_ref())?;
    given.extend(preparation.given.iter().cloned());
    Ok(compare(target, &given, |lost| {
        let gives_it = |rule: &&Rule| rule.given(&lost.root).iter().any(|setting| is_alike(lost, setting));
        let rule = config.rules.iter().filter(gives_it).max_by_key(|rule| rule.covers(&lost.root));
        let (there, here) = (short(ws, &lost.root), short(ws, project.top()));
        let cause = if preparation.offers.iter().any(Offer::is_of_a_lookalike) {
            format!("this looks like the project that was under a rule at {there}")
        } else if lost.root == project.root || lost.root == project.natural_root {
            "this project's restored history was made under a rule that the config here lacks".into()
        } else if let Some(rule) = rule.filter(|rule| rule.covers(&lost.root)) {
            format!("this project moved out of {}", short(ws, &rule.origin.path))
        } else {
            format!("this project was under a rule at {there}, and that rule does not cover it here")
        };
        let remedy = match rule {
            Some(rule) => format!("add a rule for {here} like the one at {}", line_of(ws, rule)),
            None => format!("add a rule for {here} to {}", own_config(ws)),
        };
        (cause, remedy)
    }))
}

/// A terminal may see another config, or none, as Flatpak's does. Where its own config has a rule for the project, or
/// `CLAUDEBOX_CONFIG` has turned the config off, only the payer is in question.
fn by_other_config(ws: Workspace, target: &Target, cwd: &Path) -> Result<Vec<Requirement>> {
    let project = &target.project;
    let is_turned_off = ws.resolver.config.file.is_none() && ws.resolver.env.path(env::CONFIG).is_some();
    let keeps_restrictions = project.settings.rules.is_empty() && !is_turned_off;
    let mut lost = Vec::new();
    for config in rules::other_configs(ws, cwd)? {
        let mut given = project.settings_under(&config).given(&project.natural_root);
        given.retain(|setting| setting.pays || (setting.restricts && keeps_restrictions));
        let file = short(ws, &config.file.unwrap_or_default());
        lost.extend(compare(target, &given, |_| {
            let cause = format!("this project's rule is in {file}, but this terminal's config is {}", own_config(ws));
            (cause, format!("set {}={file} in this terminal", env::CONFIG))
        }));
    }
    Ok(lost)
}

/// The rule over the current folder and the repository's own may each name a payer, as for a worktree that lies among
/// another client's projects.
fn rival_payers(ws: Workspace, target: &Target) -> Option<Requirement> {
    let Project { settings: ProjectSettings { rules, .. }, natural_root, .. } = &target.project;
    let at = rules.iter().rposition(|rule| !rule.covers(natural_root) && !rule.payer().is_empty())?;
    let here = &rules[at];
    let own = rules[at + 1..].iter().rfind(|rule| rule.replaces_login() || !rule.payer().is_empty())?;
    if here.payer() == own.payer() || target.has_chosen_account() {
        return None;
    }
    let [here_path, own_path] = [here, own].map(|rule| short(ws, &rule.origin.path));
    let cause =
        format!("this folder is in {here_path} and its repository in {own_path}, whose rules name different payers");
    let fix = "say who pays with --account NAME, or move this checkout to where the rules agree";
    let what = format!("the rule at {}", line_of(ws, here));
    Some(Requirement::defeated(Hindrance::new(Effect::Refuse, cause, fix), Topic::Account, what))
}

fn short(ws: Workspace, path: &Path) -> String {
    ui::short(path, &ws.store.home)
}

fn own_config(ws: Workspace) -> String {
    short(ws, &Config::path(&ws.resolver.env, &ws.store.home))
}

fn line_of(ws: Workspace, rule: &Rule) -> String {
    format!("{}:{}", own_config(ws), rule.origin.line)
}

/// A requirement for each of `given` that the target's rules lack. `explain` says why, and how to get it back.
fn compare(
    target: &Target,
    given: &[GivenSetting],
    explain: impl Fn(&GivenSetting) -> (String, String),
) -> Vec<Requirement> {
    if given.is_empty() {
        return Vec::new();
    }
    let now = target.project.settings.given(&target.project.natural_root);
    let has_chosen = target.has_chosen_account();
    let is_lost = |old: &&GivenSetting| match old.key.as_str() {
        "base" if target.base_source == BaseSource::Record => false,
        "account" if has_chosen => false,
        _ => !now.iter().any(|setting| is_alike(old, setting)),
    };
    let requirement = |old: &GivenSetting| {
        let (cause, remedy) = explain(old);
        let is_at_stake = old.restricts || (old.pays && !has_new_payer(&target.project, given));
        let hindrance = if is_at_stake && !has_chosen {
            Hindrance::new(Effect::Refuse, cause, format_args!("{remedy}, {}", way_out(given)))
        } else {
            Hindrance::new(Effect::Warn, cause, format_args!("to keep that, {remedy}"))
        };
        let (topic, what) = describe(old);
        Requirement::defeated(hindrance, topic, what)
    };
    given.iter().filter(is_lost).map(requirement).unique_by(|it| it.what.clone()).collect()
}

/// Whether a rule of the project names a payer in place of the one in `before`.
fn has_new_payer(project: &Project, before: &[GivenSetting]) -> bool {
    let root = &project.natural_root;
    let is_new = |setting: &GivenSetting| setting.pays && !before.iter().any(|old| is_alike(old, setting));
    project.settings.rules.iter().any(|rule| {
        let names_default = rule.keys.account.as_ref().is_some_and(|name| name.as_str() == Account::DEFAULT);
        // A rule over the old place too, such as one for the home folder, says nothing about the move.
        let is_only_here = before.iter().all(|old| old.root == *root || !rule.covers(&old.root));
        (names_default && is_only_here) || (rule.replaces_login() && rule.given(root).iter().any(is_new))
    })
}

/// On another machine, the same layer or base may lie at another path.
fn is_alike(old: &GivenSetting, new: &GivenSetting) -> bool {
    let has_same_name = match (&old.value, &new.value) {
        (Value::String(old), Value::String(new)) => Path::new(old).file_name() == Path::new(new).file_name(),
        _ => false,
    };
    let does_as_much = new.pays >= old.pays && new.restricts >= old.restricts;
    old.key == new.key && (old.value == new.value || (has_same_name && does_as_much))
}

fn describe(setting: &GivenSetting) -> (Topic, String) {
    let key = &setting.key;
    let what = match &setting.value {
        Value::String(text) => format!("the {key} {text}"),
        Value::Bool(_) => format!("the {key}"),
        Value::Object(variable_or_flag) => format!("the rule's {}", variable_or_flag.keys().join(" and ")),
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

fn way_out(given: &[GivenSetting]) -> String {
    match given.iter().rfind(|setting| setting.key == "account").and_then(|account| account.value.as_str()) {
        Some(name) => format!("or say who pays: claudebox --account {name}, or --account default for your own login"),
        None => "or go on without it: claudebox --account default".into(),
    }
}
