//! The checks on whether the user's set-up works inside an instance as it does outside.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::check::{Check, or_else, unparseable};
use crate::claude::CONFIG_DIR;
use crate::claude::entries::{self, Kind, SETTINGS};
use crate::cli::context::Context;
use crate::os::fs;
use crate::os::path::expand;
use crate::resolve::Target;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    env: BTreeMap<String, IgnoredAny>,
    permissions: Permissions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Permissions {
    allow: Vec<String>,
    ask: Vec<String>,
    deny: Vec<String>,
}

pub fn checks(cx: &Context, target: &Target) -> Vec<Check> {
    let file = target.which.base_as_spelled().join(SETTINGS);
    let state = unparseable("state", &target.base().state_file());
    let mut checks = vec![state.unwrap_or(Check::ok("state", "the base's .claude.json can be merged"))];
    match fs::read_json::<Settings>(&file).map(Option::unwrap_or_default) {
        Ok(settings) => {
            checks.extend(permissions(cx, target, &settings.permissions));
            checks.push(match settings.env.contains_key(CONFIG_DIR) {
                true => Check::fail(
                    "settings",
                    format!(
                        "{} sets {CONFIG_DIR} under `env`, which leads Claude out of the instance",
                        cx.short(&file)
                    ),
                    "remove it there, and name that folder as a rule's `base`",
                ),
                false => Check::ok("settings", format!("{CONFIG_DIR} is left to claudebox")),
            });
        }
        // The parser's own message may quote a secret.
        Err(e) => checks.push(match e.downcast_ref::<serde_json::Error>() {
            Some(e) => Check::fail(
                "settings",
                format!("{}: not valid, at line {}", cx.short(&file), e.line()),
                "mend the file",
            ),
            None => Check::fail("settings", e, "mend the file"),
        }),
    }
    checks
}

/// Claude matches a rule against the path inside the instance, not against where the link leads.
fn permissions(cx: &Context, target: &Target, permissions: &Permissions) -> Vec<Check> {
    let (base, instances) = (target.which.base_as_spelled(), cx.store.dir.join("instances/*"));
    let all = || permissions.allow.iter().chain(&permissions.ask).chain(&permissions.deny);
    let finding = |rule: &String| {
        let (tool, pattern) = rule.strip_suffix(')')?.split_once('(')?;
        if !["Read", "Edit", "Write", "Glob", "Grep", "NotebookEdit"].contains(&tool) {
            return None;
        }
        let spell = |path: &Path| {
            format!(
                "{tool}({})",
                cx.short(path).replacen('/', if path.starts_with(&cx.store.home) { "/" } else { "//" }, 1)
            )
        };
        let full = match pattern.strip_prefix('/') {
            Some(absolute) if absolute.starts_with('/') => absolute.into(),
            Some(relative) => {
                let detail = format!("{rule} is relative to the settings file, so it is anchored at the instance");
                return Some(Check::advice(
                    "permissions",
                    detail,
                    format!("write it as {}", spell(&base.join(relative))),
                ));
            }
            None => expand(Path::new(pattern), &cx.store.home),
        };
        let inside = full.strip_prefix(&base).ok()?;
        let first = inside.iter().next()?.to_str()?;
        let moves = matches!(entries::kind(first), Kind::Setup | Kind::History | Kind::Unknown) && first != "claudebox";
        let twin = spell(&instances.join(inside));
        (moves && !all().any(|other| *other == twin)).then(|| {
            Check::advice(
                "permissions",
                format!("{rule} does not match inside an instance"),
                format!("add {twin} beside it"),
            )
        })
    };
    or_else(all().filter_map(finding), Check::ok("permissions", "every rule matches inside an instance too"))
}
