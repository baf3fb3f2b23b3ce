//! The lines of the debug log that say how a launch chose its root, rules, base and account.

use log::debug;

use crate::model::Scope;
use crate::resolve::account::AccountSource;
use crate::resolve::config::Config;
use crate::resolve::{BaseSource, Project, Target};

pub fn project(config: &Config, target: &Target) {
    if !log::log_enabled!(log::Level::Debug) {
        return;
    }
    root(&target.project);
    rules(config, &target.project);
    let why = match target.base_source {
        BaseSource::Default => "since neither a rule nor CLAUDE_CONFIG_DIR names another",
        BaseSource::Variable => "from CLAUDE_CONFIG_DIR",
        BaseSource::Rule => "from a rule",
        BaseSource::Record => "from the instance's record",
    };
    debug!("base: {}, {why}", target.base().dir().display());
}

pub fn account(target: &Target) {
    let Some(chosen) = &target.account else { return };
    let why = match chosen.source {
        AccountSource::Default => "since no flag or rule names another",
        AccountSource::Flag => "from --account",
        AccountSource::OuterLaunch => "from the launch that this one runs inside",
        AccountSource::Rule => "from a rule",
        AccountSource::Conversation => "which began the resumed conversation",
    };
    debug!("account: {}, {why}", chosen.name());
}

fn root(project: &Project) {
    let root = project.root.display();
    if project.root != project.natural_root {
        debug!("root: {root}, from a rule's scope; without that it would be {}", project.natural_root.display());
    } else if let Some(cause) = &project.broken {
        debug!("root: {root}, the top of a broken checkout: {cause}");
    } else if project.settings.scope() == Scope::Path {
        debug!("root: {root}, from a rule's scope");
    } else if project.has_subfolders() {
        debug!("root: {root}, the repository that the folder belongs to");
    } else {
        debug!("root: {root}, a folder in no repository");
    }
}

fn rules(config: &Config, project: &Project) {
    let Some(file) = &config.file else { return debug!("rules: none, since there is no config") };
    debug!("rules: {} in {}", config.rules.len(), file.display());
    for rule in &config.rules {
        let (line, path) = (rule.origin.line, rule.origin.path.display());
        if project.settings.has(rule) {
            let keys: Vec<_> = rule.settings().map(|setting| setting.key).collect();
            debug!("rules: line {line}, for {path}, applies with [{}]", keys.join(", "));
        } else {
            debug!("rules: line {line}, for {path}, does not cover {}", project.natural_root.display());
        }
    }
}
