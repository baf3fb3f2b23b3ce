//! The set-up that outlasts the history of forgotten projects. It is the user's own work, and others may use it.

use std::collections::BTreeSet;
use std::io;

use itertools::Itertools;

use super::extent::Extent;
use crate::commands::context::Context;
use crate::resolve::account;

/// A line for each rule, layer, base and login.
pub fn lines(cx: &Context, extent: &Extent) -> io::Result<String> {
    let (config, projects) = (&cx.resolver.config, &extent.projects);
    let file = config.file.as_deref().map(|file| cx.short(file)).unwrap_or_default();
    let mut lines = String::new();
    let mut settings = Vec::new();
    for rule in config.origins() {
        if projects.include(&rule.path) || projects.path().is_some_and(|path| path.starts_with(&rule.path)) {
            lines += &format!("  the rule for {}, at {file}:{}\n", cx.short(&rule.path), rule.line);
            settings.push(config.settings_for(&rule.path));
        }
    }
    for layer in settings.iter().flat_map(|it| it.layers()).map(|it| it.value).unique().filter(|dir| dir.exists()) {
        lines += &format!("  the layer {}\n", cx.short(&layer));
    }
    for base in settings.iter().filter_map(|it| it.base()).map(|it| it.value).unique().filter(|dir| dir.exists()) {
        lines += &format!("  the base {}, with its login and set-up\n", cx.short(&base));
    }
    let used = extent.instances.iter().filter_map(|instance| Some(&instance.record.login.account.as_ref()?.name));
    let names: BTreeSet<_> = settings.iter().filter_map(|it| it.named_account()).chain(used).collect();
    for account in account::all(&cx.resolver, &cx.store)? {
        let name = &account.name;
        if names.contains(name) && account.dir.is_dir() {
            lines +=
                &format!("  the login of the account {name}; to delete it: claudebox --accounts --remove {name}\n");
        }
    }
    Ok(lines)
}
