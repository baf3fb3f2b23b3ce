//! Whether what the config's rules name is there, for all projects.

use std::io;
use std::path::PathBuf;

use crate::failure::Failure;
use crate::model::{Account, Name};
use crate::resolve::layer::Layer;
use crate::resolve::rule::RuleOrigin;
use crate::resolve::{Target, Workspace, account};

pub enum RuleFinding {
    /// No folder is at the rule's path, as after a rename.
    PathIsGone(RuleOrigin),
    UnknownAccount {
        rule: PathBuf,
        name: Name,
    },
    UnreadableAccounts(io::Error),
    Layer(Result<Layer, Failure>),
}

/// The account of `target`'s own rules is left out, since its launch plan reports that.
pub fn findings(ws: Workspace, target: &Target) -> Vec<RuleFinding> {
    let config = &ws.resolver.config;
    let gone = config.origins().filter(|rule| !rule.path.is_dir());
    let mut findings: Vec<_> = gone.cloned().map(RuleFinding::PathIsGone).collect();
    let known = account::all(ws.resolver, ws.store).unwrap_or_else(|e| {
        findings.push(RuleFinding::UnreadableAccounts(e));
        Vec::new()
    });
    for (rule, name) in config.ruled_accounts() {
        let exists = &**name == Account::DEFAULT || known.iter().any(|it| it.name == *name && it.dir.is_dir());
        if !exists && !target.project.natural_root.starts_with(&rule.path) {
            findings.push(RuleFinding::UnknownAccount { rule: rule.path.clone(), name: name.clone() });
        }
    }
    findings.extend(config.layers().map(|rule| RuleFinding::Layer(Layer::read(&rule, config.file.as_deref()))));
    findings
}
