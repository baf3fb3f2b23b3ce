//! Noting a launch's rules, by their folders and by the repository. A later launch tells from the notes that a rule's
//! folder has been renamed, or that the project has left it.

use std::io;
use std::path::Path;

use crate::model::Identity;
use crate::ownership::rules;
use crate::resolve::ProjectSettings;
use crate::resolve::{Target, Workspace};
use crate::store::{RepositoryNote, RuleFolder};

/// For a launch that goes ahead. The new notes replace the old, so each loss of a rule is said once.
pub fn save(ws: Workspace, target: &Target) -> io::Result<()> {
    if !target.goes_by_its_rules() {
        return Ok(());
    }
    let project = &target.project;
    let of_repository = project.settings.covering(&project.natural_root);
    note_checkout(ws, target, &project.natural_root, &of_repository)?;
    if project.top() != project.natural_root {
        // A worktree needs a note only for a rule that its repository lacks.
        let mut of_worktree = project.settings.covering(project.top());
        if of_worktree.rules.iter().all(|rule| rule.covers(&project.natural_root)) {
            of_worktree.rules.clear();
        }
        note_checkout(ws, target, project.top(), &of_worktree)?;
    }
    note_rule_folders(ws, &project.settings)
}

/// With no rules, this removes the checkout's note.
fn note_checkout(ws: Workspace, target: &Target, checkout: &Path, settings: &ProjectSettings) -> io::Result<()> {
    let Some(Identity { path, id }) = Identity::of(checkout) else { return Ok(()) };
    let new = match &ws.resolver.config.file {
        Some(config) if !settings.rules.is_empty() => Some(RepositoryNote {
            config: config.clone(),
            path: path.clone(),
            rules: settings.rules.iter().map(|rule| rule.origin.path_in_config().clone()).collect(),
            given: settings.given(&path),
        }),
        _ => None,
    };
    let keeps_old = match ws.store.repository_note(id) {
        Ok(old) if old == new => true,
        Ok(Some(old)) if old.path != path => !target.settles_rules(),
        // Another terminal's config still has the rule.
        Ok(Some(old)) => new.is_none() && !matches!(rules::other_config(ws, &old.config), Ok(None)),
        Ok(None) | Err(_) => false,
    };
    if keeps_old { Ok(()) } else { ws.store.save_repository_note(id, new.as_ref()) }
}

/// Adds the folders of these rules, and drops those of the rules that have left the config.
fn note_rule_folders(ws: Workspace, settings: &ProjectSettings) -> io::Result<()> {
    let config = &ws.resolver.config;
    let (Some(file), false) = (&config.file, settings.rules.is_empty()) else { return Ok(()) };
    let noted = ws.store.rule_folders().ok();
    let mut folders = noted.clone().unwrap_or_default();
    folders.retain(|it| it.config != *file || config.origins().any(|rule| rule.path == it.folder.path));
    for rule in settings.rules.iter().filter(|rule| rule.origin.renamed_from.is_none()) {
        let folder = Identity::of(&rule.origin.path).map(|folder| RuleFolder { config: file.clone(), folder });
        folders.extend(folder.filter(|folder| !folders.contains(folder)));
    }
    if noted.as_ref() == Some(&folders) { Ok(()) } else { ws.store.save_rule_folders(&folders) }
}
