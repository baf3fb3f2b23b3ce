//! The checks that run Claude itself.

use std::path::Path;

use anyhow::{Context as _, Result, bail};

use serde_json::Value;

use super::check::Check;
use crate::claude::entries::{SETTINGS, STATE};
use crate::claude::state::StateFile;
use crate::claude::{Base, HOW_TO_INSTALL, OLDEST_FOR_LAYERS, OLDEST_VERSION, STORAGE_DIR};
use crate::cli::context::Context;
use crate::launch::{ExecChain, ask, env};
use crate::os::path;
use crate::resolve::Target;
use crate::resolve::env::Env;

/// Without the config, there is no telling which account to ask about.
pub fn checks(cx: &Context, target: &Target, has_config: bool) -> Vec<Check> {
    let (claude, source) = match ExecChain::inherited(&cx.resolver.env).find(&cx.resolver) {
        Ok(found) => found,
        Err(e) => return vec![Check::fail("claude", e, HOW_TO_INSTALL)],
    };
    let which = format!("{} (from {source})", cx.short(&claude));
    let spell = |[major, minor, patch]: [u32; 3]| format!("{major}.{minor}.{patch}");
    let version = match version(&claude, &env::on_base(&cx.resolver.env, target)) {
        Ok(version) => version,
        Err(e) => return vec![Check::fail("claude", format!("{which}: {e:#}"), HOW_TO_INSTALL)],
    };
    let found = format!("{} at {which}", spell(version));
    if version < OLDEST_VERSION {
        let detail = format!("{found} cannot share a login; that takes {} or later", spell(OLDEST_VERSION));
        return vec![Check::fail("claude", detail, "claudebox update")];
    }
    let has_layers = cx.resolver.config.layers().next().is_some();
    let layers = (has_layers && version < OLDEST_FOR_LAYERS).then(|| {
        let detail = "Claude ignores a layer's skills, agents, commands and servers before";
        Check::advice("layers", format!("{detail} {}", spell(OLDEST_FOR_LAYERS)), "claudebox update")
    });
    let unknown = |e| Check::fail("login", e, "see what `claudebox --plain auth status` says");
    let login = has_config.then(|| login(cx, target, &claude).unwrap_or_else(unknown));
    [Check::ok("claude", found)].into_iter().chain(login).chain(layers).collect()
}

fn version(claude: &Path, env: &Env) -> Result<[u32; 3]> {
    let output = ask::output(env.command(claude), &["--version"])?;
    let numbers = |word: &str| word.split('-').next()?.split('.').map(|n| n.parse().ok()).collect::<Option<Vec<_>>>();
    output.split_whitespace().find_map(|word| numbers(word)?.try_into().ok()).context("it prints no version")
}

/// The storage variable is undocumented, so this is the alarm for a release that drops it.
fn login(cx: &Context, target: &Target, claude: &Path) -> Result<Check> {
    let scratch = tempfile::tempdir()?;
    let base_file = StateFile::read(
        &target.named_account().map_or(target.base().clone(), |it| Base::Custom(it.dir.clone())).state_file(),
    )?;
    base_file.parse()?.without_projects().with_api_key_masked().save(&scratch.path().join(STATE))?;
    fs_err::os::unix::fs::symlink(path::resolve(&target.base().dir().join(SETTINGS)), scratch.path().join(SETTINGS))?;
    // Only now, since Claude may store a profile after it has answered.
    let on_base = account(claude, &env::on_base(&cx.resolver.env, target))?;
    let in_instance = account(claude, &env::in_instance(&cx.resolver.env, target, scratch.path()))?;

    Ok(if on_base != in_instance {
        let detail =
            format!("Claude reports another login in an instance than on the base; it may ignore {STORAGE_DIR}");
        Check::fail("login", detail, "use `claudebox --plain` or an earlier Claude Code, and report this to claudebox")
    } else if on_base[0] == true {
        Check::ok("login", "the same on the base and in an instance")
    } else {
        let account = target.named_account().map(|account| format!(" --account {}", &*account.name));
        Check::advice("login", "not logged in", format!("claudebox{} auth login", account.unwrap_or_default()))
    })
}

fn account(claude: &Path, env: &Env) -> Result<[Value; 5]> {
    let status: Value =
        serde_json::from_str(&ask::output(env.command(claude), &["auth", "status"])?).unwrap_or_default();
    if !status["loggedIn"].is_boolean() {
        bail!("`claude auth status` gives no answer that we know");
    }
    Ok(["loggedIn", "authMethod", "email", "orgId", "subscriptionType"].map(|field| status[field].clone()))
}
