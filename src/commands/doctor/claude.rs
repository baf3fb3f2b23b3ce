//! The checks that run Claude itself.

use super::check::Check;
use crate::claude::{HOW_TO_INSTALL, OLDEST_FOR_LAYERS, OLDEST_VERSION, STORAGE_DIR};
use crate::commands::context::Context;
use crate::launch::probe::{LoginCheck, Probe};

/// Fails if this Claude is of no use. `source` is where it was found.
pub fn version(cx: &Context, probe: &Probe, source: &str) -> Result<Vec<Check>, Check> {
    let place = format!("{} (from {source})", cx.short(probe.program));
    let spell = |[major, minor, patch]: [u32; 3]| format!("{major}.{minor}.{patch}");
    let version = probe.version().map_err(|e| Check::fail("claude", format!("{place}: {e:#}"), HOW_TO_INSTALL))?;
    let found = format!("{} at {place}", spell(version));
    if version < OLDEST_VERSION {
        let detail = format!("{found} cannot share a login; that takes {} or later", spell(OLDEST_VERSION));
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
        Ok(LoginCheck::Shared) => Check::ok("login", "the same on the base and in an instance"),
        Ok(LoginCheck::LoggedOut) => {
            let flag = probe.target.named_account().map(|account| format!(" --account {}", account.name));
            Check::advice("login", "not logged in", format!("claudebox{} auth login", flag.unwrap_or_default()))
        }
        Ok(LoginCheck::Differs) => Check::fail(
            "login",
            format!("Claude reports another login in an instance than on the base; it may ignore {STORAGE_DIR}"),
            "use `claudebox --plain` or an earlier Claude Code, and report this to claudebox",
        ),
        Err(e) => Check::fail("login", e, "see what `claudebox --plain auth status` says"),
    }
}
