//! Keeping `/cd` out of the folders that have another account, base or guard. A window keeps those that it began with,
//! so it would send such a folder's files through the wrong login.

use std::path::{Path, PathBuf};

use super::sources::{Site, Sources};
use crate::claude::settings::{FileRule, RuleList, Settings, literal};
use crate::resolve::config::{Config, ProjectSettings};
use crate::resolve::search;

const TOOL: &str = "Cd";

pub fn settings(config: &Config, site: &Site, sources: &Sources) -> Settings {
    let project = &site.target.project;
    let own = &project.settings;
    let launched_as = site.target.named_account().map(|account| &account.name);
    let is_alike = |folder: &&Path| {
        let there = config.settings_for(folder);
        [own.named_account(), launched_as].contains(&there.named_account())
            && there.base().map(|base| base.value) == own.base().map(|base| base.value)
            && guarded_folder(&there) == guarded_folder(own)
    };
    // `/` stands for the folders that no rule covers.
    let folders = config.origins().chain(own.rules.iter().map(|rule| &rule.origin)).map(|rule| &*rule.path);
    let (alike, different): (Vec<_>, Vec<_>) = folders.chain([Path::new("/")]).partition(is_alike);
    let holds_project = |folder: &&Path| project.root.starts_with(folder) || site.cwd.starts_with(folder);
    let (around, beside): (Vec<_>, Vec<_>) = different.into_iter().partition(holds_project);

    // A rule also covers the worktrees of the repositories in its folder, wherever those lie.
    let mut worktrees = Vec::new();
    for (repository, its_worktrees) in beside.iter().flat_map(|folder| search::with_worktrees(folder)) {
        if !is_alike(&&*repository) {
            worktrees.extend(its_worktrees);
        }
    }
    let is_outside = |top: &&Path| !beside.iter().any(|folder| top.starts_with(folder)) && !holds_project(top);
    let denied = beside.iter().copied().chain(worktrees.iter().map(PathBuf::as_path).filter(is_outside));

    let mut settings = Settings::default();
    settings.add(RuleList::DENY, denied.map(rule).collect());
    // To deny a folder around the project would deny the project too. But given any allow rule, `/cd` goes only where
    // one leads. A user who has such rules has drawn that line already, and more of them would widen it.
    let has_own_list =
        sources.all().flat_map(|file| file.settings.entries(RuleList::ALLOW)).any(|rule| rule.starts_with("Cd("));
    if !around.is_empty() && !has_own_list {
        let mut open: Vec<PathBuf> = alike.into_iter().map(Into::into).chain(project.places()).collect();
        open.retain(|folder| !around.iter().any(|different| different.starts_with(folder)));
        settings.add(RuleList::ALLOW, open.iter().map(|folder| rule(folder)).collect());
    }
    settings
}

/// The path of the rule that gives the guard. Two clients that each have a guard do not have the same one.
fn guarded_folder(rules: &ProjectSettings) -> Option<&Path> {
    let guard = rules.deepest(|rule| rule.keys.guard)?;
    if guard.value { Some(&guard.rule.path) } else { None }
}

fn rule(folder: &Path) -> String {
    FileRule::spell(TOOL, &format!("{}/**", literal(folder).trim_end_matches('/')))
}
