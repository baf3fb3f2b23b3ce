//! The checks on whether the user's set-up works inside an instance as it does outside.

use std::path::{Path, PathBuf};

use super::check::{Check, or_else, unparseable};
use crate::claude::CONFIG_DIR;
use crate::claude::entries::{LOGIN, SETTINGS, SETUP_FOLDERS};
use crate::claude::settings::Settings;
use crate::cli::context::Context;
use crate::cli::ui::quote;
use crate::lifecycle::references;
use crate::os::{fs, path};
use crate::resolve::Target;

pub fn checks(cx: &Context, target: &Target) -> Vec<Check> {
    let state = unparseable("state", &target.base().state_file());
    let mut checks = vec![state.unwrap_or(Check::ok("state", "the base's .claude.json can be merged"))];
    let findings = broken_links(cx, target).into_iter().chain(paths_into_instances(cx, target));
    checks.extend(or_else(findings, Check::ok("base", "the whole set-up is shared")));

    let file = target.which.base_as_spelled().join(SETTINGS);
    checks.extend(match Settings::read(&file) {
        Ok(settings) => {
            let findings =
                settings.commands().into_iter().filter_map(|(what, command)| script(cx, target, &what, command));
            let redirected = settings.0.get("env").and_then(|env| env.get(CONFIG_DIR)).map(|_| {
                let detail = format!(
                    "{} sets {CONFIG_DIR} under `env`, which leads Claude out of the instance",
                    cx.short(&file)
                );
                Check::fail("settings", detail, "remove it there, and name that folder as a rule's `base`")
            });
            or_else(
                redirected.into_iter().chain(findings),
                Check::ok("settings", "nothing in them works differently in an instance"),
            )
        }
        Err(e) => vec![Check::fail("settings", e, "mend the file")],
    });
    checks.extend(shim(cx));
    checks
}

/// A relative link that was made from inside an instance counts its `..` from there.
fn broken_links(cx: &Context, target: &Target) -> Vec<Check> {
    let base = target.base().dir();
    let finding = |link: PathBuf| {
        let relative = link.read_link().ok().filter(|to| to.is_relative() && !link.exists())?;
        let seen_from = cx.store.instances_dir().join("id").join(link.parent()?.strip_prefix(base).ok()?);
        let meant = relative
            .iter()
            .fold(seen_from, |dir, part| if part == ".." { dir.with_file_name("") } else { dir.join(part) });
        let detail = format!("{} was made inside an instance, and leads nowhere", cx.short(&link));
        meant.exists().then(|| Check::advice("base", detail, format!("ln -sfn {} {}", quote(&meant), quote(&link))))
    };
    let folders = SETUP_FOLDERS.into_iter().chain(["hooks"]).map(|folder| base.join(folder));
    folders.flat_map(|folder| fs::entries(&folder).unwrap_or_default()).filter_map(finding).collect()
}

fn paths_into_instances(cx: &Context, target: &Target) -> Vec<Check> {
    let finding = |reference: references::Reference| {
        let exists = cx.store.instance_dir(reference.instance).exists();
        let which = if exists { "breaks when its project is moved or pruned" } else { "is gone" };
        let detail =
            format!("{} names a path in the instance {}, which {which}", cx.short(&reference.file), reference.instance);
        // Every `--chrome` writes the manifest again, so it is worth a word only once it dangles.
        (!exists || !reference.is_chrome_manifest).then(|| Check::advice("base", detail, reference.fix(target.base())))
    };
    references::find(&cx.store, target.base()).into_iter().filter_map(finding).collect()
}

/// Looks at a command, and at the scripts that it names. The command itself is not shown: it may hold a secret.
fn script(cx: &Context, target: &Target, what: &str, command: &str) -> Option<Check> {
    let base = target.base().dir().to_string_lossy();
    let expand = |word: String| {
        let config_dirs = [
            "${CLAUDE_CONFIG_DIR:-$HOME/.claude}",
            "${CLAUDE_CONFIG_DIR:-~/.claude}",
            "${CLAUDE_CONFIG_DIR}",
            "$CLAUDE_CONFIG_DIR",
        ];
        let word = config_dirs.iter().fold(word, |word, variable| word.replace(variable, &base));
        path::expand(Path::new(&word.replace("${HOME}", "~").replace("$HOME", "~")), &cx.store.home)
    };
    let files = shlex::split(command).unwrap_or_default().into_iter().map(expand).filter(|file| file.is_absolute());
    let scripts = files.filter_map(|file| {
        Some((String::from_utf8(fs::read_small(&file).ok()?).ok()?, format!("{what}, {},", cx.short(&file))))
    });
    [(command.to_owned(), what.to_owned())].into_iter().chain(scripts).find_map(|(text, what)| {
        // Paths are often put together from pieces, as in `home / ".claude" / "projects"`.
        let joined: String = text.chars().filter(|c| !"\"' ,/".contains(*c)).collect();
        let knows_the_variable = text.contains(CONFIG_DIR);
        if text.contains(".claude/projects") || (joined.contains(".claudeprojects") && !knows_the_variable) {
            let detail = format!("{what} reads ~/.claude/projects, where new conversations no longer go");
            Some(Check::advice(
                "settings",
                detail,
                "have it use the `transcript_path` that it is given, or $CLAUDE_CONFIG_DIR/projects",
            ))
        } else if text.contains(LOGIN) && knows_the_variable && !text.contains(crate::claude::STORAGE_DIR) {
            let detail = format!("{what} looks for .credentials.json in the config dir, and no instance has one");
            Some(Check::advice("settings", detail, "have it look in ${CLAUDE_SECURESTORAGE_CONFIG_DIR:-$HOME/.claude}"))
        } else {
            None
        }
    })
}

fn shim(cx: &Context) -> Option<Check> {
    let (bin, search) = (cx.store.shim_dir(), cx.resolver.env.get("PATH"));
    let shim = bin.join("claude").canonicalize().ok()?;
    let first = which::which_in_global("claude", search).ok().and_then(|mut found| found.next()?.canonicalize().ok());
    Some(match first == Some(shim) {
        true => Check::ok("shim", "scripts that run `claude` go through claudebox"),
        false => Check::advice(
            "shim",
            format!("{} is not first on PATH, so scripts that run `claude` pass claudebox by", cx.short(&bin)),
            format!("in your shell's profile: export PATH={}:\"$PATH\"", quote(&bin)),
        ),
    })
}
