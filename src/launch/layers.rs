//! What the layers give a launch, and how each part of it reaches Claude.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use itertools::{Itertools, iproduct};
use serde_json::Value;

use super::plugins::Plugins;
use super::requirement::{Effect, Hindrance, Requirement, Topic};
use super::sources::Sources;
use super::{recall, validate};
use crate::claude::entries::{INSTRUCTIONS, PLUGINS, RULES, SETTINGS};
use crate::claude::permissions::RuleList;
use crate::claude::plugin::{self, Namespace};
use crate::claude::settings::{STYLE_KEY, Settings};
use crate::claude::{self, args, policy};
use crate::resolve::env::Env;
use crate::resolve::layer::Layer;
use crate::store::Instance;

/// The plugin folders that the user gives Claude, by a variable or under `env` in settings.
pub fn users_plugin_folders(env: &Env, sources: &Sources) -> Vec<PathBuf> {
    let list = sources.variable(claude::PLUGIN_DIRS).map(PathBuf::from).or(env.path(claude::PLUGIN_DIRS));
    list.iter().flat_map(std::env::split_paths).filter(|folder| !folder.as_os_str().is_empty()).collect()
}

/// The names of the plugins that Claude loads already, which a generated plugin must not take.
pub fn taken_names(env: &Env, args: &[OsString], sources: &Sources, instance: &Instance) -> Vec<String> {
    let mut taken = plugin::installed(&env.path(claude::PLUGIN_DIR).unwrap_or(instance.dir.join(PLUGINS)));
    for file in sources.all().chain(sources.policy.files()) {
        taken.extend(file.settings.0.get("enabledPlugins").into_iter().flat_map(plugin::names_in));
    }
    let by_flag = args::values_of(args, args::PLUGIN_DIR).map(PathBuf::from);
    let folders = users_plugin_folders(env, sources).into_iter().chain(by_flag);
    taken.extend(folders.map(|folder| plugin::name_of_folder(&folder)));
    taken
}

/// The plugins that carry the layers' skills, agents, commands and servers, and the recall skill. `None` if the
/// policy forbids them.
pub fn plugins(
    layers: &[Layer],
    has_recall: bool,
    taken: &[String],
    sources: &Sources,
    instance: &Instance,
    requirements: &mut Vec<Requirement>,
) -> io::Result<Option<Plugins>> {
    let layers: Vec<_> = layers.iter().filter(|layer| layer.needs_plugin()).collect();
    let what = |layer: &Layer| {
        let parts = layer.parts.iter().filter(|part| ![INSTRUCTIONS, RULES, SETTINGS].contains(part));
        let parts: Vec<_> = parts.map(|&part| if part == plugin::SERVERS { "MCP servers" } else { part }).collect();
        format!("the {} in {}", parts.join(", "), layer.dir.display())
    };
    if let Some(hindrance) = sources.policy_hindrance(policy::NO_PLUGIN_FOLDERS, Effect::Warn) {
        requirements.extend(layers.iter().map(|it| Requirement::defeated(hindrance.clone(), Topic::Layers, what(it))));
        if has_recall {
            requirements.push(Requirement::defeated(hindrance, Topic::Recall, recall::WHAT));
        }
        return Ok(None);
    }
    let built_in = if has_recall { Some(recall::plugin()?) } else { None };
    let plugins = Plugins::of(&layers, built_in, taken, instance)?;
    for layer in layers {
        let how = match plugins.namespaces.iter().find(|namespace| namespace.usual_name == layer.name()) {
            Some(Namespace { plugin, usual_name, .. }) if plugin == usual_name => format!("as the plugin {plugin}"),
            Some(Namespace { plugin, usual_name, .. }) => {
                format!("as the plugin {plugin}, since {usual_name} is taken")
            }
            None => "replaced by those of a deeper layer".into(),
        };
        requirements.push(Requirement::met(Topic::Layers, what(layer), how));
    }
    for (file, keys) in &plugins.incomplete_agents {
        let hindrance = Hindrance::new(
            Effect::Warn,
            "an agent in a layer cannot have its own hooks, mcpServers or permissionMode",
            "move them to the layer's settings.json or .mcp.json, or the agent to ~/.claude/agents",
        );
        let what = format!("{} in {}", keys.join(" and "), file.display());
        requirements.push(Requirement::defeated(hindrance, Topic::Layers, what));
    }
    Ok(Some(plugins))
}

/// Whether a layer's instructions and settings will hold. Links in the instance carry the instructions.
pub fn requirements(layer: &Layer, sources: &Sources) -> Vec<Requirement> {
    let mut requirements = Vec::new();
    if layer.parts.contains(&INSTRUCTIONS) || layer.parts.contains(&RULES) {
        let what = format!("the instructions in {}", layer.dir.display());
        requirements.push(if sources.reads_user_files {
            Requirement::met(Topic::Layers, what, "by links in the instance's rules folder")
        } else {
            let cause = "--setting-sources does not list `user`";
            Requirement::defeated(Hindrance::new(Effect::Warn, cause, "add `user` to it"), Topic::Layers, what)
        });
    }
    if !layer.left_out.is_empty() {
        let fix = "move that to ~/.claude, where every project gets it";
        let hindrance = Hindrance::new(Effect::Mention, "a layer cannot carry everything", fix);
        let what = format!("{} in {}", layer.left_out.join(", "), layer.dir.display());
        requirements.push(Requirement::defeated(hindrance, Topic::Layers, what));
    }
    if layer.settings.is_empty() {
        return requirements;
    }

    let file = layer.dir.join(SETTINGS);
    let what = validate::settings_in(&file);
    requirements.push(Requirement::unless(sources.hindrance(), Topic::Layers, what, "by --settings"));
    let has = |list| layer.settings.has_any(list);
    let effect = if has(RuleList::DENY) { Effect::Refuse } else { Effect::Warn };
    if RuleList::PERMISSIONS.into_iter().any(has)
        && let Some(hindrance) = sources.rules_hindrance(effect)
    {
        let what = format!("the layer's permission rules in {}", file.display());
        requirements.push(Requirement::defeated(hindrance, Topic::Layers, what));
    }
    if layer.settings.0.contains_key("hooks")
        && let Some(hindrance) =
            policy::ONLY_ITS_HOOKS.iter().find_map(|key| sources.policy_hindrance(key, Effect::Warn))
    {
        let what = format!("the layer's hooks in {}", file.display());
        requirements.push(Requirement::defeated(hindrance, Topic::Layers, what));
    }
    requirements
}

/// Inside a plugin, Claude gives tools, agents, skills and styles longer names. This adds those names to the
/// permission rules and hooks in `settings`, and does the same for the restrictions in Claude's other files and flags.
pub fn add_plugin_names(settings: &mut Settings, namespaces: &[Namespace], sources: &Sources) {
    for list in RuleList::PERMISSIONS {
        let mut rules: Vec<_> = settings.entries(list).collect();
        if list.restricts() {
            let others = sources.files_claude_loads_itself().chain(&sources.in_args);
            rules.extend(others.flat_map(|file| file.settings.entries(list)));
        }
        let renamed = iproduct!(namespaces, rules).flat_map(|(names, rule)| names.rules_for(rule)).collect_vec();
        settings.add(list, renamed);
    }
    let in_files = sources.files_claude_loads_itself().rev().map(|file| &file.settings);
    let style = [&*settings].into_iter().chain(in_files).find_map(|settings| settings.0.get(STYLE_KEY)?.as_str());
    if let Some(renamed) = style.and_then(|style| namespaces.iter().find_map(|names| names.style_for(style))) {
        settings.0.insert(STYLE_KEY.into(), renamed.into());
    }
    for (event, group) in settings.hook_groups() {
        if let Some(Value::String(matcher)) = group.get_mut("matcher") {
            *matcher = plugin::widen_matcher(event, matcher, namespaces);
        }
        // A hook's `if` holds one rule, so each further name needs a copy of the hook.
        if let Some(Value::Array(hooks)) = group.get_mut("hooks") {
            let copies: Vec<_> = hooks.iter().flat_map(|hook| copies_for_plugin_names(hook, namespaces)).collect();
            hooks.extend(copies);
        }
    }
}

fn copies_for_plugin_names(hook: &Value, namespaces: &[Namespace]) -> Vec<Value> {
    let Some(rule) = hook["if"].as_str() else { return Vec::new() };
    let copy = |renamed: String| {
        let mut copy = hook.clone();
        copy["if"] = renamed.into();
        copy
    };
    namespaces.iter().flat_map(|names| names.rules_for(rule)).map(copy).collect()
}
