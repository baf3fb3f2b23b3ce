//! Whether the shared set-up reaches an instance, and whether all that was installed there is shared.

use std::ffi::OsStr;

use super::check::Check;
use crate::claude::entries::SETTINGS;
use crate::commands::context::Context;
use crate::os::fs;
use crate::sharing::links::Links;
use crate::sharing::refresh;
use crate::store::Instance;
use crate::store::inventory::is_rule_link;
use crate::ui::quote;

pub fn checks(cx: &Context, instance: &Instance) -> Vec<Check> {
    let links = match Links::of(&cx.store, instance) {
        Ok(links) => links,
        Err(e) => return vec![Check::fail("links", e, "make that folder readable")],
    };
    let project = cx.short(&instance.root);
    let base = instance.base().dir();
    let on_their_way = refresh::on_their_way(&links, instance);
    let mut checks = Vec::new();
    for (name, kind) in &links.in_instance {
        let entry = instance.dir.join(name);
        if on_their_way.contains(&entry) || !links.can_be_linked(name) {
            continue;
        }
        if !links.linkable().any(|linkable| linkable == name) {
            // An installer that ran inside Claude may have left it.
            if entry.exists() && !name.to_str().is_some_and(|name| links.rules.was_ever_isolated(name)) {
                let detail = format!("only {project} has {} in its config dir", name.display());
                let fix = format!("if it is for all projects: mv {} {}", quote(&entry), quote(base));
                checks.push(Check::advice("links", detail, fix));
            }
        } else if !kind.is_symlink() && !links.is_isolated(name) && !has_only_layers(&links, name) {
            let detail = format!("{project} has its own {} in place of the shared one", name.display());
            let shared = cx.short(&base.join(name));
            let fix = format!("move what you want to keep to {shared}, then: rm -r {}", quote(&entry));
            // Only the settings hold deny rules.
            let check = if name == SETTINGS { Check::fail } else { Check::advice };
            checks.push(check("links", detail, fix));
        }
    }
    checks
}

fn has_only_layers(links: &Links, name: &OsStr) -> bool {
    links.is_layered(name) && fs::entries(&links.dir.join(name)).is_ok_and(|all| all.iter().all(|it| is_rule_link(it)))
}
