//! Whether the user's set-up works inside an instance as it does outside.

use std::io;
use std::path::{Path, PathBuf};

use crate::claude::entries::{LOGIN, SETUP_FOLDERS};
use crate::claude::settings::Settings;
use crate::claude::state::StateFile;
use crate::claude::{Base, CONFIG_DIR, STORAGE_DIR};
use crate::lifecycle::references::{self, Reference};
use crate::os::{fs, path};
use crate::resolve::Workspace;
use crate::store::Store;

pub enum BaseFinding {
    /// A relative link that was made from inside an instance, and counts its `..` from there.
    BrokenLink {
        link: PathBuf,
        meant: PathBuf,
    },
    PathIntoInstance {
        reference: Reference,
        exists: bool,
    },
    Unreadable(io::Error),
}

pub enum SettingsFinding {
    /// `env` sets the config dir.
    LeavesInstance,
    /// A hook or the status line makes this mistake in its command, or in a script that the command names.
    Command { what: String, script: Option<PathBuf>, mistake: Mistake },
}

pub enum Mistake {
    ReadsBaseHistory,
    SeeksLoginInConfigDir,
}

pub fn check_state_file(file: &Path) -> io::Result<()> {
    StateFile::read(file)?.parse().map(drop)
}

pub fn in_base(store: &Store, base: &Base) -> Vec<BaseFinding> {
    let mut findings = Vec::new();
    for folder in SETUP_FOLDERS.into_iter().chain(["hooks"]) {
        match fs::entries(&base.dir().join(folder)) {
            Ok(entries) => findings.extend(entries.into_iter().filter_map(|link| broken_link(store, base, link))),
            Err(e) => findings.push(BaseFinding::Unreadable(e)),
        }
    }
    for reference in references::find(store, base) {
        let exists = store.instance_dir(reference.instance).exists();
        // Every `--chrome` writes the manifest again, so it is worth a word only once it dangles.
        if !exists || !reference.is_chrome_manifest {
            findings.push(BaseFinding::PathIntoInstance { reference, exists });
        }
    }
    findings
}

fn broken_link(store: &Store, base: &Base, link: PathBuf) -> Option<BaseFinding> {
    let relative = link.read_link().ok().filter(|to| to.is_relative() && !link.exists())?;
    let seen_from = store.instances_dir().join("id").join(link.parent()?.strip_prefix(base.dir()).ok()?);
    let meant =
        relative.iter().fold(seen_from, |dir, part| if part == ".." { dir.with_file_name("") } else { dir.join(part) });
    if meant.exists() { Some(BaseFinding::BrokenLink { link, meant }) } else { None }
}

pub fn in_settings(file: &Path, base: &Base, home: &Path) -> io::Result<Vec<SettingsFinding>> {
    let settings = Settings::read(file)?;
    let mut findings = Vec::new();
    if settings.variable(CONFIG_DIR).is_some() {
        findings.push(SettingsFinding::LeavesInstance);
    }
    for (what, command) in settings.commands() {
        let scripts = files_named_by(command, base, home).into_iter().filter_map(|file| {
            let text = String::from_utf8(fs::read_small(&file).ok()?).ok()?;
            Some((mistake_in(&text)?, Some(file)))
        });
        if let Some((mistake, script)) = mistake_in(command).map(|it| (it, None)).into_iter().chain(scripts).next() {
            findings.push(SettingsFinding::Command { what, script, mistake });
        }
    }
    Ok(findings)
}

/// The words of a shell command that are absolute paths.
fn files_named_by(command: &str, base: &Base, home: &Path) -> Vec<PathBuf> {
    const CONFIG_DIRS: [&str; 4] = [
        "${CLAUDE_CONFIG_DIR:-$HOME/.claude}",
        "${CLAUDE_CONFIG_DIR:-~/.claude}",
        "${CLAUDE_CONFIG_DIR}",
        "$CLAUDE_CONFIG_DIR",
    ];
    let expand = |word: String| {
        let word = CONFIG_DIRS.iter().fold(word, |word, spelt| word.replace(spelt, &base.dir().to_string_lossy()));
        path::expand(Path::new(&word.replace("${HOME}", "~").replace("$HOME", "~")), home)
    };
    shlex::split(command).into_iter().flatten().map(expand).filter(|file| file.is_absolute()).collect()
}

fn mistake_in(text: &str) -> Option<Mistake> {
    // Paths are often put together from pieces, as in `home / ".claude" / "projects"`.
    let joined: String = text.chars().filter(|c| !"\"' ,/".contains(*c)).collect();
    let knows_the_variable = text.contains(CONFIG_DIR);
    if text.contains(".claude/projects") || (joined.contains(".claudeprojects") && !knows_the_variable) {
        Some(Mistake::ReadsBaseHistory)
    } else if text.contains(LOGIN) && knows_the_variable && !text.contains(STORAGE_DIR) {
        Some(Mistake::SeeksLoginInConfigDir)
    } else {
        None
    }
}

/// Whether the shim is the first `claude` on PATH. `None` if it is not installed.
pub fn is_shim_first(ws: Workspace) -> Option<bool> {
    let shim = ws.store.shim_dir().join("claude").canonicalize().ok()?;
    let on_path = which::which_in_global("claude", ws.resolver.env.get("PATH"));
    Some(on_path.ok().and_then(|mut found| found.next()?.canonicalize().ok()) == Some(shim))
}
