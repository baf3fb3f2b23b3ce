//! Whether the user's set-up works inside an instance as it does outside.

use std::io;
use std::path::Path;

use nix::errno::Errno;
use nix::unistd::{AccessFlags, access};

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
    let mut checks = vec![state(cx, &base.state_file())];
    let in_base = broken_links(cx, base).into_iter().chain(paths_into_instances(cx, base));
    checks.extend(or_else(
        in_base,
        Check::ok("base", format!("nothing in {} is a broken link, or depends on one project", cx.short(base.dir()))),
    ));
    let in_settings = settings(cx, base, &target.key.base_as_spelled().join(SETTINGS));
    checks.extend(or_else(in_settings, Check::ok("settings", "your hooks and status line work as under plain Claude")));
    checks
}

fn state(cx: &Context, file: &Path) -> Check {
    let shown = cx.short(file);
    match check_state_file(file) {
        Err(e) => unparseable("state", e),
        Ok(()) if access(file, AccessFlags::W_OK) == Err(Errno::EROFS) => Check::advice(
            "state",
            format!("{shown} is mounted read-only, so an MCP server that you add in one project reaches no other"),
            "mount it writable",
        ),
        Ok(()) => Check::ok("state", format!("your MCP servers and preferences in {shown} reach every project")),
    }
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
            checks.push(Check::advice(
                "base",
                detail,
                format!("delete it, or point it at the full path: ln -sfn FULL_PATH {}", quote(link)),
            ));
        }
    }
    checks
}

fn paths_into_instances(cx: &Context, base: &Base) -> Vec<Check> {
    let mut checks = Vec::new();
    for reference in references::find(&cx.store, base) {
        let dir = cx.store.instance_dir(reference.instance);
        let exists = dir.exists();
        // Every `--chrome` writes the manifest again, so it is worth a word only once it dangles.
        if exists && reference.is_chrome_manifest {
            continue;
        }
        let fate = if exists { "goes when that project's history is deleted" } else { "has been deleted" };
        let file = cx.short(&reference.file);
        let detail = format!("{file} names a path in one project's Claude folder, {}, which {fate}", cx.short(&dir));
        checks.push(Check::advice("base", detail, reference.fix(base)));
    }
    checks
}

fn settings(cx: &Context, base: &Base, file: &Path) -> Vec<Check> {
    let settings = match Settings::read(file) {
        Ok(settings) => settings,
        Err(e) => return vec![Check::fail("settings", e, "correct that file; until then Claude ignores it")],
    };
    let mut checks = Vec::new();
    if settings.variable(CONFIG_DIR).is_some() {
        let detail =
            format!("{} sets {CONFIG_DIR} under `env`, so all projects would share one history", cx.short(file));
        checks.push(Check::fail(
            "settings",
            detail,
            "remove it there; to keep your set-up in that folder, export the variable in your shell",
        ));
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
            format!("{what} looks for {LOGIN} in ${CONFIG_DIR}, where claudebox keeps no login"),
            "have it look in ${CLAUDE_SECURESTORAGE_CONFIG_DIR:-$HOME/.claude}",
        ))
    } else {
        None
    }
}
