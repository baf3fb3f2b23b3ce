//! Whether Claude will load some settings. One value of the wrong type makes it drop the whole file, and only
//! Claude knows all the types. So this vouches for the common keys, and doubts the rest.

use serde_json::Value;

use super::settings::{RuleList, Settings};

const TEXTS: [&str; 9] = [
    "agent",
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "language",
    "model",
    "otelHeadersHelper",
    "outputStyle",
    "plansDirectory",
];
const SWITCHES: [&str; 8] = [
    "alwaysThinkingEnabled",
    "autoMemoryEnabled",
    "disableAllHooks",
    "enableAllProjectMcpServers",
    "includeCoAuthoredBy",
    "includeGitInstructions",
    "respectGitignore",
    "spinnerTipsEnabled",
];
const LISTS: [&str; 3] = ["companyAnnouncements", "disabledMcpjsonServers", "enabledMcpjsonServers"];

/// The first key whose value may make Claude drop these settings.
pub fn doubtful_key(settings: &Settings) -> Option<&str> {
    settings.0.iter().find(|(key, value)| !is_valid(key, value)).map(|(key, _)| &**key)
}

/// Takes out each key whose value is in doubt, and returns their names. The lists of rules and paths stay, since
/// their types have been checked on reading.
pub fn remove_doubtful(settings: &mut Settings) -> Vec<String> {
    let whole = settings.clone();
    settings.0.retain(|key, value| is_valid(key, value));
    let removed = whole.0.keys().filter(|key| !settings.0.contains_key(*key)).cloned().collect();
    for list in RuleList::ALL {
        settings.add(list, whole.entries(list).map(String::from).collect());
    }
    removed
}

fn is_valid(key: &str, value: &Value) -> bool {
    match key {
        _ if TEXTS.contains(&key) => value.is_string(),
        _ if SWITCHES.contains(&key) => value.is_boolean(),
        _ if LISTS.contains(&key) => is_list_of(value, Value::is_string),
        "effortLevel" => is_one_of(value, &["low", "medium", "high"]),
        "attribution" => has_only(value, |key, value| matches!(key, "commit" | "pr") && value.is_string()),
        "$schema" => value == "https://json.schemastore.org/claude-code-settings.json",
        "cleanupPeriodDays" => is_count(value),
        "env" => has_only(value, |_, value| value.is_string() || value.is_number()),
        "enabledPlugins" => has_only(value, |_, value| value.is_boolean()),
        "statusLine" => is_command(value, |key, value| key == "padding" && value.is_u64()),
        "hooks" => has_only(value, |_, groups| is_list_of(groups, is_hook_group)),
        "permissions" => has_only(value, |key, value| match key {
            "allow" | "ask" | "deny" | "additionalDirectories" => is_list_of(value, Value::is_string),
            "defaultMode" => is_one_of(value, &["default", "acceptEdits", "plan", "dontAsk", "bypassPermissions"]),
            _ => false,
        }),
        "sandbox" => has_only(value, |key, value| match key {
            "enabled" | "autoAllowBashIfSandboxed" | "allowUnsandboxedCommands" => value.is_boolean(),
            "excludedCommands" => is_list_of(value, Value::is_string),
            "network" => has_only(value, |key, hosts| key == "allowedDomains" && is_list_of(hosts, Value::is_string)),
            "filesystem" => has_only(value, |key, paths| {
                ["allowRead", "allowWrite", "denyRead", "denyWrite"].contains(&key)
                    && is_list_of(paths, Value::is_string)
            }),
            _ => false,
        }),
        _ => false,
    }
}

fn is_hook_group(group: &Value) -> bool {
    group.get("hooks").is_some()
        && has_only(group, |key, value| match key {
            "matcher" => value.is_string(),
            "hooks" => is_list_of(value, is_hook),
            _ => false,
        })
}

fn is_hook(hook: &Value) -> bool {
    is_command(hook, |key, value| match key {
        "timeout" => is_count(value),
        "async" | "once" => value.is_boolean(),
        "statusMessage" => value.is_string(),
        _ => false,
    })
}

fn is_command(value: &Value, is_option: impl Fn(&str, &Value) -> bool) -> bool {
    value["type"] == "command"
        && value["command"].as_str().is_some_and(|command| !command.is_empty())
        && has_only(value, |key, value| matches!(key, "type" | "command") || is_option(key, value))
}

fn is_one_of(value: &Value, words: &[&str]) -> bool {
    words.iter().any(|word| value == word)
}

fn is_count(value: &Value) -> bool {
    value.as_u64().is_some_and(|count| (1..=1_000_000).contains(&count))
}

fn is_list_of(value: &Value, is_item: impl Fn(&Value) -> bool) -> bool {
    value.as_array().is_some_and(|items| items.iter().all(is_item))
}

fn has_only(value: &Value, is_member: impl Fn(&str, &Value) -> bool) -> bool {
    value.as_object().is_some_and(|members| members.iter().all(|(key, value)| is_member(key, value)))
}
