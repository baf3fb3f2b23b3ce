//! The checks on the user's set-up, in words.

use std::path::Path;

use super::check::{Check, or_else, unparseable};
use super::findings::setup::{self, BaseFinding, Mistake, SettingsFinding};
use crate::claude::CONFIG_DIR;
use crate::claude::entries::SETTINGS;
use crate::commands::context::Context;
use crate::resolve::Target;
use crate::ui::quote;

pub fn checks(cx: &Context, target: &Target) -> Vec<Check> {
    let base = target.base();
    let mut checks = vec![match setup::check_state_file(&base.state_file()) {
        Ok(()) => Check::ok("state", "the base's .claude.json can be merged"),
        Err(e) => unparseable("state", e),
    }];
    let findings = setup::in_base(&cx.store, base).into_iter().map(|finding| of_base(cx, target, finding));
    checks.extend(or_else(findings, Check::ok("base", "the whole set-up is shared")));

    let file = target.key.base_as_spelled().join(SETTINGS);
    match setup::in_settings(&file, base, &cx.store.home) {
        Ok(findings) => checks.extend(or_else(
            findings.into_iter().map(|finding| of_settings(cx, &file, finding)),
            Check::ok("settings", "nothing in them works differently in an instance"),
        )),
        Err(e) => checks.push(Check::fail("settings", e, "mend the file")),
    }
    checks.extend(setup::is_shim_first(cx.ws()).map(|is_first| of_shim(cx, is_first)));
    checks
}

fn of_base(cx: &Context, target: &Target, finding: BaseFinding) -> Check {
    match finding {
        BaseFinding::BrokenLink { link, meant } => {
            let detail = format!("{} was made inside an instance, and leads nowhere", cx.short(&link));
            Check::advice("base", detail, format!("ln -sfn {} {}", quote(&meant), quote(&link)))
        }
        BaseFinding::PathIntoInstance { reference, exists } => {
            let fate = if exists { "breaks when its project is moved or pruned" } else { "is gone" };
            let file = cx.short(&reference.file);
            let detail = format!("{file} names a path in the instance {}, which {fate}", reference.instance);
            Check::advice("base", detail, reference.fix(target.base()))
        }
        BaseFinding::Unreadable(e) => Check::advice("base", e, "make it a folder that you can read"),
    }
}

/// A command itself is not shown: it may hold a secret.
fn of_settings(cx: &Context, file: &Path, finding: SettingsFinding) -> Check {
    let SettingsFinding::Command { mut what, script, mistake } = finding else {
        let file = cx.short(file);
        let detail = format!("{file} sets {CONFIG_DIR} under `env`, which leads Claude out of the instance");
        return Check::fail("settings", detail, "remove it there, and name that folder as a rule's `base`");
    };
    if let Some(script) = script {
        what += &format!(", {},", cx.short(&script));
    }
    let (does, fix) = match mistake {
        Mistake::ReadsBaseHistory => (
            "reads ~/.claude/projects, where new conversations no longer go",
            "have it use the `transcript_path` that it is given, or $CLAUDE_CONFIG_DIR/projects",
        ),
        Mistake::SeeksLoginInConfigDir => (
            "looks for .credentials.json in the config dir, and no instance has one",
            "have it look in ${CLAUDE_SECURESTORAGE_CONFIG_DIR:-$HOME/.claude}",
        ),
    };
    Check::advice("settings", format!("{what} {does}"), fix)
}

fn of_shim(cx: &Context, is_first: bool) -> Check {
    if is_first {
        return Check::ok("shim", "scripts that run `claude` go through claudebox");
    }
    let bin = cx.store.shim_dir();
    Check::advice(
        "shim",
        format!("{} is not first on PATH, so scripts that run `claude` pass claudebox by", cx.short(&bin)),
        format!("in your shell's profile: export PATH={}:\"$PATH\"", quote(&bin)),
    )
}
