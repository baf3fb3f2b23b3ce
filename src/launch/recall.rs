//! `recall = true`: a skill with which Claude searches and reads past conversations, unasked.

use std::io;
use std::path::Path;

use super::plugins::{BuiltInPlugin, PluginFile};
use super::requirement::{Effect, Requirement, Topic};
use super::sources::Sources;
use crate::claude::permissions::RuleList;
use crate::claude::settings::Settings;

pub const WHAT: &str = "the recall skill";
const SKILL: &str = include_str!("recall.md");
/// The skill itself allows these commands too, but only for the turn that loads it.
const COMMANDS: [&str; 3] = ["Bash(claudebox --find)", "Bash(claudebox --find *)", "Bash(claudebox --show *)"];

/// Claude puts a plugin's `bin` on the PATH, so the skill works even where claudebox was started by its full path.
pub fn plugin() -> io::Result<BuiltInPlugin> {
    let files = vec![
        ("skills/recall/SKILL.md", PluginFile::Text(SKILL.into())),
        ("bin/claudebox", PluginFile::LinkTo(std::env::current_exe()?)),
    ];
    Ok(BuiltInPlugin { name: "claudebox", files })
}

/// The permissions that spare the skill any prompt. `plugin` is the name that its plugin got.
pub fn settings(plugin: &str) -> Settings {
    let mut settings = Settings::default();
    settings.add(RuleList::ALLOW, [format!("Skill({plugin}:recall)")].into_iter().chain(COMMANDS.map(String::from)));
    settings
}

/// `folder` is the path of the rule that asks for the skill.
pub fn requirement(plugin: &str, folder: &Path, sources: &Sources) -> Requirement {
    if let Some(hindrance) = sources.hindrance().or_else(|| sources.rules_hindrance(Effect::Warn)) {
        return Requirement::defeated(
            hindrance.with_effect(Effect::Warn),
            Topic::Recall,
            "the permission to use recall unasked",
        );
    }
    let how = format!("as {plugin}:recall, for the projects under {}", folder.display());
    Requirement::met(Topic::Recall, WHAT, how)
}
