//! The checks of Claude itself, and of what `claude` runs.

use std::path::Path;

use super::check::Check;
use crate::claude::{HOW_TO_INSTALL, OLDEST_FOR_LAYERS, OLDEST_VERSION, STORAGE_DIR};
use crate::commands::context::Context;
use crate::commands::shim::{self, AS_CLAUDE};
use crate::launch::probe::{LoginCheck, Probe};
use crate::os::{fs, path};
use crate::resolve::Target;

/// Fails if this Claude is of no use. `source` is where it was found.
pub fn version(cx: &Context, probe: &Probe, source: &str) -> Result<Vec<Check>, Check> {
    let place = format!("{} (from {source})", cx.short(probe.program));
    let spell = |[major, minor, patch]: [u32; 3]| format!("{major}.{minor}.{patch}");
    let version = probe.version().map_err(|e| Check::fail("claude", format!("{place}: {e:#}"), HOW_TO_INSTALL))?;
    let found = format!("{} at {place}", spell(version));
    if version < OLDEST_VERSION {
        let detail = format!(
            "{found} would ask you to log in for each project; claudebox needs {} or later",
            spell(OLDEST_VERSION)
        );
        return Err(Check::fail("claude", detail, "claudebox update"));
    }
    let mut checks = vec![Check::ok("claude", found)];
    if version < OLDEST_FOR_LAYERS && cx.resolver.config.layers().next().is_some() {
        let detail = "Claude ignores a layer's skills, agents, commands and servers before";
        checks.push(Check::advice("layers", format!("{detail} {}", spell(OLDEST_FOR_LAYERS)), "claudebox update"));
    }
    Ok(checks)
}

pub fn login(probe: &Probe) -> Check {
    match probe.login() {
        Ok(LoginCheck::Shared) => Check::ok("login", "the same under claudebox as under plain Claude"),
        Ok(LoginCheck::LoggedOut) => {
            let flag = probe.target.named_account().map(|account| format!(" --account {}", account.name));
            Check::advice("login", "not logged in", format!("claudebox{} auth login", flag.unwrap_or_default()))
        }
        Ok(LoginCheck::Differs) => Check::fail(
            "login",
            format!("Claude has another login under claudebox than by itself; this version may ignore {STORAGE_DIR}"),
            "use `claudebox --plain` or an earlier Claude Code, and report this to claudebox",
        ),
        Err(e) => Check::fail("login", e, "see what `claudebox --plain auth status` says"),
    }
}

/// Whether `claude` reaches claudebox, when it is typed or run by a script.
pub fn shim(cx: &Context, target: &Target) -> Check {
    let rc_lines = shim::rc_lines(cx);
    let bypass = match target.named_account() {
        Some(account) => format!("without claudebox, so with your default login and not as {}", account.name),
        None => "without claudebox, so it sees none of the conversations that claudebox keeps".into(),
    };
    let first = which::which_in_global(AS_CLAUDE, cx.resolver.env.get("PATH")).ok().and_then(|mut found| found.next());
    if !first.as_deref().is_some_and(leads_to_claudebox) {
        let detail = match first {
            Some(program) => format!("`claude` runs {} {bypass}", cx.short(&program)),
            None => "no `claude` is on PATH, so scripts and git hooks cannot reach claudebox".into(),
        };
        let fix = match rc_lines.iter().find(|line| line.text.contains("--shell-init")) {
            Some(line) => format!("open a new shell; if that does not help, make {} the last line there", line.place),
            None => how_to_init(cx),
        };
        return Check::advice("shim", detail, fix);
    }
    let is_alias_by_path = |text: &str| {
        let mut words = text.split([' ', '=', '"', '\'']).filter(|word| !word.is_empty());
        words.by_ref().take(2).eq(["alias", AS_CLAUDE])
            && words.any(|word| word.ends_with("/claude") && !word.contains("claudebox"))
    };
    match rc_lines.iter().find(|line| is_alias_by_path(&line.text)) {
        Some(line) => Check::advice(
            "shim",
            format!("the alias at {} starts Claude {bypass}", line.place),
            "delete that line, or write `claude` there in place of the full path",
        ),
        None => Check::ok("shim", "`claude` runs claudebox, also in scripts and git hooks"),
    }
}

/// By a link, or by a script of the user's own.
fn leads_to_claudebox(program: &Path) -> bool {
    std::env::current_exe().is_ok_and(|ours| path::resolve(&ours) == path::resolve(program))
        || path::name(&path::resolve(program)).starts_with("claudebox")
        || fs::read_small(program).is_ok_and(|script| String::from_utf8_lossy(&script).contains("claudebox"))
}

fn how_to_init(cx: &Context) -> String {
    let shell = cx.resolver.env.path("SHELL").unwrap_or_default();
    match path::name(&shell) {
        "zsh" => r#"end ~/.zshrc with: eval "$(claudebox --shell-init zsh)""#,
        "fish" => "end ~/.config/fish/config.fish with: claudebox --shell-init fish | source",
        "nu" => "save the output of `claudebox --shell-init nushell`, and source it at the end of config.nu",
        _ => r#"end ~/.bashrc with: eval "$(claudebox --shell-init bash)""#,
    }
    .into()
}
