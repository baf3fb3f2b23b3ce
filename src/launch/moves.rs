//! Keeping a project's rules where their paths no longer reach: after a move or a restore, in a fork, and in a terminal
//! that reads another config.
//!
//! A rule follows a rename of its own folder. Otherwise the launch is refused if it would change who pays or drop a
//! restriction. Any other loss by a move gets one warning.

use std::io;
use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use serde_json::Value;

use super::request::Request;
use super::requirement::{Effect, Hindrance, Requirement, Topic};
use super::resume;
use crate::failure::Failure;
use crate::lifecycle::Event;
use crate::model::{Account, Identity};
use crate::ownership::choose::{self, Preparation};
use crate::ownership::offers::Offer;
use crate::ownership::route::Fork;
use crate::ownership::rules;
use crate::resolve::account::AccountSource;
use crate::resolve::config::{Config, ProjectSettings};
use crate::resolve::rule::Rule;
use crate::resolve::{BaseSource, Project, Target, Workspace, env};
use crate::store::{GivenSetting, RepositoryNote, RuleFolder};
use crate::ui;

/// What a launch in `cwd` should have by some rule, and does not have.
pub fn lost(ws: Workspace, preparation: &Preparation, target: &Target, cwd: &Path) -> Vec<Requirement> {
    let found = [lost_by_move(ws, preparation, target), lost_by_other_config(ws, target, cwd)];
    let mut lost: Vec<_> = found.into_iter().flat_map(|it| it.unwrap_or_else(|e| vec![unchecked(e, target)])).collect();
    lost.extend(rival_payers(ws, target));
    lost.into_iter().unique_by(|it| it.what.clone()).collect()
}

/// For `--plain`, which has only a payer to lose, and settles nothing.
pub fn lost_account(ws: Workspace, target: &Target, cwd: &Path) -> Vec<Requirement> {
    match choose::plan(ws, &Target { account: None, ..target.clone() }) {
        Ok(plan) => lost(ws, &plan, target, cwd).into_iter().filter(|it| it.topic == Topic::Account).collect(),
        Err(e) => vec![unchecked(e, target)],
    }
}

/// A fork takes a conversation out from under its project's rules. Their restrictions are about that project's files,
/// and stay behind.
pub fn lost_by_fork(ws: Workspace, fork: &Fork, target: &Target) -> Vec<Requirement> {
    let mut given = fork.project.settings.given(&fork.project.root);
    given.retain(|setting| setting.pays);
    if target.account.as_ref().is_some_and(|chosen| chosen.source == AccountSource::Conversation) {
        given.retain(|setting| setting.key != "account");
    }
    let root = ui::short(&fork.project.root, &ws.store.home);
    compare(target, &given, |_| (format!("this fork would leave the rule for {root}"), format!("fork it in {root}")))
}

/// A rule may cover only the worktree or subfolder that a conversation ran in. Its account needs no check, since the
/// transcript names the login.
pub fn lost_by_resume(
    ws: Workspace,
    request: &Request,
    preparation: &Preparation,
    target: &Target,
) -> Vec<Requirement> {
    if ws.resolver.config.rules.is_empty() {
        return Vec::new();
    }
    let Some(folder) = resume::own_folder(request, preparation, target) else { return Vec::new() };
    let mut given = ws.resolver.config.settings_for(&folder).given(&folder);
    given.retain(|setting| setting.pays && setting.key != "account");
    let folder = ui::short(&folder, &ws.store.home);
    compare(target, &given, |_| {
        (format!("this conversation would leave the rule for {folder}"), format!("resume it in {folder}"))
    })
}

/// Notes the rules of a launch that goes ahead, by their folders and by the repository. So each loss is said once.
pub fn remember(ws: Workspace, target: &Target) -> io::Result<()> {
    let Workspace { store, resolver, .. } = ws;
    let project = &target.project;
    if !target.goes_by_its_rules() {
        return Ok(());
    }
    let over = |dir: &Path| project.settings.rules.iter().filter(|rule| rule.covers(dir)).cloned().collect_vec();
    note(ws, target, &project.natural_root, over(&project.natural_root))?;
    if project.top() != project.natural_root {
        let rules = over(project.top());
        let has_its_own = rules.iter().any(|rule| !rule.covers(&project.natural_root));
        note(ws, target, project.top(), if has_its_own { rules } else { Vec::new() })?;
    }
    let (Some(config), false) = (&resolver.config.file, project.settings.rules.is_empty()) else { return Ok(()) };
    let noted = store.rule_folders().ok();
    let mut folders = noted.clone().unwrap_or_default();
    folders.retain(|it| it.config != *config || resolver.config.origins().any(|rule| rule.path == it.folder.path));
    for rule in project.settings.rules.iter().filter(|rule| rule.origin.renamed_from.is_none()) {
        let folder = Identity::of(&rule.origin.path).map(|folder| RuleFolder { config: config.clone(), folder });
        folders.extend(folder.filter(|folder| !folders.contains(folder)));
    }
    if noted.as_ref() == Some(&folders) { Ok(()) } else { store.save_rule_folders(&folders) }
}

/// Notes the rules over one folder, or that it has none.
fn note(ws: Workspace, target: &Target, folder: &Path, rules: Vec<Rule>) -> io::Result<()> {
    let Some(Identity { path, id }) = Identity::of(folder) else { return Ok(()) };
    let config = if rules.is_empty() { None } else { ws.resolver.config.file.clone() };
    let paths = rules.iter().map(|rule| rule.origin.path.clone()).collect();
    let given = ProjectSettings { rules, ..Default::default() }.given(&path);
    let new = config.map(|config| RepositoryNote { config, path: path.clone(), rules: paths, given });
    let is_to_stay = match ws.store.repository_note(id) {
        Ok(old) if old == new => true,
        Ok(Some(old)) if old.path != path => !target.settles_rules(),
        Ok(Some(old)) => new.is_none() && !matches!(rules::other_config(ws, &old.config), Ok(None)),
        Ok(None) | Err(_) => false,
    };
    if is_to_stay { Ok(()) } else { ws.store.save_repository_note(id, new.as_ref()) }
}

/// A config that cannot be used may name an account. Trouble with claudebox's own notes does not stop Claude.
fn unchecked(cause: anyhow::Error, target: &Target) -> Requirement {
    let effect = if cause.is::<Failure>() && !target.has_chosen_account() { Effect::Refuse } else { Effect::Warn };
    let hindrance = Hindrance::new(effect, format_args!("{cause:#}"), "mend that, or say who pays with --account NAME");
    Requirement::defeated(hindrance, Topic::Account, "any rule that this project had before")
}

/// A warning for each rule that has followed its folder, with the line to mend.
pub fn renamed_rules(ws: Workspace, target: &Target) -> impl Iterator<Item = Event> {
    target.project.settings.rules.iter().filter_map(move |rule| {
        let (old, new) = (rule.origin.renamed_from.as_ref()?.display(), rule.origin.path.display());
        let cause = format!("{old} was renamed to {new}, where its rule still applies");
        let fix = format!("put the new path at {}", line_of(ws, &ws.resolver.config, rule));
        Some(Event::Warning(Failure::general(cause).hint(fix).into()))
    })
}

fn lost_by_move(ws: Workspace, preparation: &Preparation, target: &Target) -> Result<Vec<Requirement>> {
    let project = &target.project;
    let short = |path: &Path| ui::short(path, &ws.store.home);
    if let Some(absent) = &preparation.recorded
        && target.pinned.is_some()
        && !target.has_chosen_account()
        && project.settings.rules.is_empty()
        && !ws.resolver.config.rules.is_empty()
        && rules::was_ruled(ws, absent)?
    {
        let cause =
            format!("the project has left {}, and the config has no rule for that path now", short(&absent.root));
        let fix = "launch once in the folder where the project is now, or say who pays with --account NAME";
        let hindrance = Hindrance::new(Effect::Refuse, cause, fix);
        return Ok(vec![Requirement::defeated(hindrance, Topic::Account, "the rule that it had")]);
    }
    let mut given = rules::left_behind(ws, project, preparation.recorded.as_ref())?;
    given.extend(preparation.given.iter().cloned());
    let config = &ws.resolver.config;
    Ok(compare(target, &given, |lost| {
        let gives_it = |rule: &&Rule| rule.given(&lost.root).iter().any(|setting| is_alike(lost, setting));
        let rule = config.rules.iter().filter(gives_it).max_by_key(|rule| rule.covers(&lost.root));
        let cause = if preparation.offers.iter().any(Offer::is_of_a_lookalike) {
            format!("this looks like the project that was under a rule at {}", short(&lost.root))
        } else if lost.root == project.root || lost.root == project.natural_root {
            "this project's restored history was made under a rule that the config here lacks".into()
        } else if let Some(rule) = rule.filter(|rule| rule.covers(&lost.root)) {
            format!("this project moved out of {}", short(&rule.origin.path))
        } else {
            format!("this project was under a rule at {}, and that rule does not cover it here", short(&lost.root))
        };
        let here = short(project.top());
        let remedy = match rule {
            Some(rule) => format!("add a rule for {here} like the one at {}", line_of(ws, config, rule)),
            None => format!("add a rule for {here} to {}", short(&Config::path(&ws.resolver.env, &ws.store.home))),
        };
        (cause, remedy)
    }))
}

/// A terminal may see another config, or none, as Flatpak's does. Where its own config has a rule for the project, or
/// `CLAUDEBOX_CONFIG` has turned the config off, only the payer is in question.
fn lost_by_other_config(ws: Workspace, target: &Target, cwd: &Path) -> Result<Vec<Requirement>> {
    let Workspace { resolver, store, .. } = ws;
    let is_turned_off = resolver.config.file.is_none() && resolver.env.path(env::CONFIG).is_some();
    let keeps_restrictions = target.project.settings.rules.is_empty() && !is_turned_off;
    let mut lost = Vec::new();
    for config in rules::other_configs(ws, cwd)? {
        let mut project = target.project.clone();
        project.settings = config.settings_for(&project.natural_root);
        if target.pinned.is_none() {
            project.add_rules_over(cwd, &config);
            project.add_rules_over_links(cwd, &resolver.env, &config);
        }
        let mut given = project.settings.given(&project.natural_root);
        given.retain(|setting| setting.pays || (setting.restricts && keeps_restrictions));
        let file = ui::short(config.file.as_deref().unwrap_or(Path::new("")), &store.home);
        let read = ui::short(&Config::path(&resolver.env, &store.home), &store.home);
        lost.extend(compare(target, &given, |_| {
            let cause = format!("this project's rule is in {file}, but this terminal's config is {read}");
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
    let (here, own) = (&rules[at], rules[at + 1..].iter().rfind(|it| it.replaces_login() || !it.payer().is_empty())?);
    if here.payer() == own.payer() || target.has_chosen_account() {
        return None;
    }
    let [here_path, own_path] = [here, own].map(|rule| ui::short(&rule.origin.path, &ws.store.home));
    let cause =
        format!("this folder is in {here_path} and its repository in {own_path}, whose rules name different payers");
    let fix = "say who pays with --account NAME, or move this checkout to where the rules agree";
    let what = format!("the rule at {}", line_of(ws, &ws.resolver.config, here));
    Some(Requirement::defeated(Hindrance::new(Effect::Refuse, cause, fix), Topic::Account, what))
}

fn line_of(ws: Workspace, config: &Config, rule: &Rule) -> String {
    format!("{}:{}", ui::short(config.file.as_deref().unwrap_or(Path::new("")), &ws.store.home), rule.origin.line)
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
    let Project { settings, natural_root, .. } = &target.project;
    let now = settings.given(natural_root);
    let names_another_payer = |rule: &Rule| {
        let is_new = |setting: &GivenSetting| setting.pays && !given.iter().any(|old| is_alike(old, setting));
        let names_default = rule.keys.account.as_ref().is_some_and(|name| name.as_str() == Account::DEFAULT);
        // A rule over the old place too, such as one for the home folder, says nothing about the move.
        let is_arrival = given.iter().all(|old| old.root == *natural_root || !rule.covers(&old.root));
        (names_default && is_arrival) || (rule.replaces_login() && rule.given(natural_root).iter().any(is_new))
    };
    let has_new_payer = settings.rules.iter().any(names_another_payer);
    let has_chosen = target.has_chosen_account();
    let mut lost: Vec<Requirement> = Vec::new();
    for old in given.iter().filter(|old| !now.iter().any(|setting| is_alike(old, setting))) {
        let (topic, what) = describe(old);
        let is_answered =
            (old.key == "base" && target.base_source == BaseSource::Record) || (old.key == "account" && has_chosen);
        if is_answered || lost.iter().any(|it| it.what == what) {
            continue;
        }
        let (cause, remedy) = explain(old);
        let hindrance = if ((old.pays && !has_new_payer) || old.restricts) && !has_chosen {
            Hindrance::new(Effect::Refuse, cause, format_args!("{remedy}, {}", way_out(given)))
        } else {
            Hindrance::new(Effect::Warn, cause, format_args!("to keep that, {remedy}"))
        };
        lost.push(Requirement::defeated(hindrance, topic, what));
    }
    lost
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
