//! Keeping `/cd` out of the folders that have another payer, base or guard. A window keeps those that it began with,
//! so it would send such a folder's files through the wrong login.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::sources::{Site, Sources};
use crate::claude::permissions::{FileRule, RuleList, literal};
use crate::claude::settings::Settings;
use crate::resolve::config::Config;
use crate::resolve::rule::Rule;
use crate::resolve::{ProjectSettings, search};

pub fn settings(config: &Config, site: &Site, sources: &Sources) -> Settings {
    let project = &site.target.project;
    let is_alike = |folder: &Path| is_like_this_window(&config.settings_for(folder), site);
    let holds_project = |folder: &Path| project.root.starts_with(folder) || site.cwd.starts_with(folder);
    // `/` stands for the folders that no rule covers.
    let rules = config.rules.iter().chain(&project.settings.rules);
    let folders = rules.map(|rule| rule.origin.path.clone()).chain(["/".into()]);
    let (alike, different): (Vec<PathBuf>, Vec<_>) = folders.partition(|folder| is_alike(folder));
    let (around, beside): (Vec<_>, Vec<_>) = different.into_iter().partition(|folder| holds_project(folder));

    // A rule also covers the worktrees of the repositories in its folder, wherever those lie.
    let repositories = beside.iter().flat_map(|folder| search::with_worktrees(folder));
    let mut worktrees: Vec<_> = repositories.filter(|(root, _)| !is_alike(root)).flat_map(|(_, all)| all).collect();
    worktrees.retain(|top| !holds_project(top) && !beside.iter().any(|folder| top.starts_with(folder)));
    let mut settings = Settings::default();
    settings.add(RuleList::DENY, beside.into_iter().chain(worktrees).map(rule));

    // To deny a folder around the project would deny the project too. But given any allow rule, `/cd` goes only where
    // one leads. A user who has such rules has drawn that line already, and more of them would widen it.
    let has_own_list =
        sources.all().flat_map(|file| file.settings.entries(RuleList::ALLOW)).any(|rule| rule.starts_with("Cd("));
    if !around.is_empty() && !has_own_list {
        let is_safe = |folder: &PathBuf| !around.iter().any(|different| different.starts_with(folder));
        settings.add(RuleList::ALLOW, alike.into_iter().chain(project.places()).filter(is_safe).map(rule));
    }
    settings
}

fn is_like_this_window(there: &ProjectSettings, site: &Site) -> bool {
    let own = &site.target.project.settings;
    let launched_as = site.target.named_account().map(|account| &account.name);
    [own.named_account(), launched_as].contains(&there.named_account())
        && there.base().map(|base| base.value) == own.base().map(|base| base.value)
        && guarded_folder(there) == guarded_folder(own)
        && other_payers(there) == other_payers(own)
}

/// What the rules put in the place of a login: a key, a cloud, or a layer's key helper.
fn other_payers(settings: &ProjectSettings) -> Vec<Value> {
    let names_no_login = |rule: &&Rule| rule.keys.account.is_none() && rule.keys.base.is_none();
    settings.rules.iter().filter(names_no_login).filter(|rule| rule.replaces_login()).flat_map(Rule::payer).collect()
}

/// The path of the rule that gives the guard. Two clients that each have a guard do not have the same one.
fn guarded_folder(rules: &ProjectSettings) -> Option<&Path> {
    let guard = rules.deepest(|rule| rule.keys.guard)?;
    if guard.value { Some(&guard.rule.path) } else { None }
}

fn rule(folder: PathBuf) -> String {
    FileRule::spell("Cd", &format!("{}/**", literal(&folder).trim_end_matches('/')))
}
