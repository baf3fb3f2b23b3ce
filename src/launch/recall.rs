//! `recall = true`: a skill with which Claude searches and reads past conversations, unasked.

use std::io;
use std::path::Path;

use super::plugins::{BuiltInPlugin, PluginFile};
use super::requirement::{Effect, Hindrance, Requirement, Topic};
use super::sources::Sources;
use crate::claude::policy;
use crate::claude::settings::{RuleList, Settings};

pub const WHAT: &str = "the recall skill";
const SKILL: &str = include_str!("recall.md");
/// The skill allows the same, but only for the turn that loads it.
const COMMANDS: [&str; 3] = ["Bash(claudebox --find)", "Bash(claudebox --find *)", "Bash(claudebox --show *)"];

/// Claude puts a plugin's `bin` on the PATH, so the skill works even where claudebox was started by its full path.
pub fn plugin() -> io::Result<BuiltInPlugin> {
    let files = vec![
        ("skills/recall/SKILL.md", PluginFile::Text(SKILL.into())),
        ("bin/claudebox", PluginFile::LinkTo(std::env::current_exe()?)),
    ];
    Ok(BuiltInPlugin { name: "claudebox", files })
}

/// Adds the skill's permissions to `overrides`. `plugin` is the name that its plugin got, and `folder` the rule's path.
pub fn require(plugin: &str, folder: &Path, sources: &Sources, overrides: &mut Settings) -> Requirement {
    let mut rules = vec![format!("Skill({plugin}:recall)")];
    rules.extend(COMMANDS.map(String::from));
    overrides.add(RuleList::ALLOW, rules);

    let policy_file = sources.policy.enabling(policy::ONLY_ITS_RULES);
    let voided = policy_file.map(|file| Hindrance::policy(Effect::Warn, file, policy::ONLY_ITS_RULES));
    match sources.hindrance().or(voided) {
        Some(hindrance) => Requirement::defeated(
            hindrance.with_effect(Effect::Warn),
            Topic::Recall,
            "recall with no permission prompt",
        ),
        None => {
            let how = format!("as {plugin}:recall, for the projects under {}", folder.display());
            Requirement::met(Topic::Recall, WHAT, how)
        }
    }
}
