//! Whether the user's set-up works inside an instance as it does outside.

use std::io;
use std::path::Path;

use super::check::{Check, or_else, unparseable};
use crate::claude::entries::{LOGIN, SETTINGS, SETUP_FOLDERS};
use crate::claude::hook_command::files_named_by;
use crate::claude::settings::Settings;
use crate::claude::state::StateFile;
use crate::claude::{Base, CONFIG_DIR, STORAGE_DIR};
use crate::commands::context::Context;
use crate::lifecycle::references;
use crate::os::fs;
use crate::resolve::Target;
use crate::ui::quote;

pub fn checks(cx: &Context, target: &Target) -> Vec<Check> {
    let base = target.base();
    let mut checks = vec![match check_state_file(&base.state_file()) {
        Ok(()) => Check::ok("state", "the base's .claude.json can be merged"),
        Err(e) => unparseable("state", e),
    }];
    let in_base = broken_links(cx, base).into_iter().chain(paths_into_instances(cx, base));
    checks.extend(or_else(in_base, Check::ok("base", "the whole set-up is shared")));
    let in_settings = settings(cx, base, &target.key.base_as_spelled().join(SETTINGS));
    checks.extend(or_else(in_settings, Check::ok("settings", "nothing in them works differently in an instance")));
    checks
}

pub fn check_state_file(file: &Path) -> io::Result<()> {
    StateFile::read(file)?.parse().map(drop)
}

/// An installer that runs inside an instance may make a relative link that counts its `..` from there.
fn broken_links(cx: &Context, base: &Base) -> Vec<Check> {
    let mut checks = Vec::new();
    for folder in SETUP_FOLDERS.into_iter().chain(["hooks"]) {
        let entries = fs::entries(&base.dir().join(folder)).unwrap_or_else(|e| {
            checks.push(Check::advice("base", e, "make it a folder that you can read"));
            Vec::new()
        });
        for link in entries.iter().filter(|entry| !entry.exists()) {
            let Ok(target) = link.read_link() else { continue };
            let detail = format!("{} is a link to {}, which is not there", cx.short(link), target.display());
            checks.push(Check::advice("base", detail, format!("ln -sfn ABSOLUTE_PATH {}", quote(link))));
        }
    }
    checks
}

fn paths_into_instances(cx: &Context, base: &Base) -> Vec<Check> {
    let mut checks = Vec::new();
    for reference in references::find(&cx.store, base) {
        let exists = cx.store.instance_dir(reference.instance).exists();
        // Every `--chrome` writes the manifest again, so it is worth a word only once it dangles.
        if exists && reference.is_chrome_manifest {
            continue;
        }
        let fate = if exists { "breaks when its project is moved or pruned" } else { "is gone" };
        let file = cx.short(&reference.file);
        let detail = format!("{file} names a path in the instance {}, which {fate}", reference.instance);
        checks.push(Check::advice("base", detail, reference.fix(base)));
    }
    checks
}

fn settings(cx: &Context, base: &Base, file: &Path) -> Vec<Check> {
    let settings = match Settings::read(file) {
        Ok(settings) => settings,
        Err(e) => return vec![Check::fail("settings", e, "mend the file")],
    };
    let mut checks = Vec::new();
    if settings.variable(CONFIG_DIR).is_some() {
        let detail =
            format!("{} sets {CONFIG_DIR} under `env`, which leads Claude out of the instance", cx.short(file));
        checks.push(Check::fail("settings", detail, "remove it there, and name that folder as a rule's `base`"));
    }
    for (what, command) in settings.commands() {
        let in_script = |script: &Path| {
            let text = String::from_utf8(fs::read_small(script).ok()?).ok()?;
            mistake_in(&text, &format!("{what}, {},", cx.short(script)))
        };
        let scripts = files_named_by(command, base.dir(), &cx.store.home);
        checks.extend(mistake_in(command, &what).or_else(|| scripts.iter().find_map(|script| in_script(script))));
    }
    checks
}

/// `code` is a command or a script, and `what` names it. The code itself is not shown: it may hold a secret.
fn mistake_in(code: &str, what: &str) -> Option<Check> {
    if code.contains(".claude/projects") {
        Some(Check::advice(
            "settings",
            format!("{what} reads ~/.claude/projects, where new conversations no longer go"),
            "have it use the `transcript_path` that it is given, or $CLAUDE_CONFIG_DIR/projects",
        ))
    } else if code.contains(LOGIN) && code.contains(CONFIG_DIR) && !code.contains(STORAGE_DIR) {
        Some(Check::advice(
            "settings",
            format!("{what} looks for {LOGIN} in the config dir, and no instance has one"),
            "have it look in ${CLAUDE_SECURESTORAGE_CONFIG_DIR:-$HOME/.claude}",
        ))
    } else {
        None
    }
}
