//! Asking Claude whether it will load some settings.
//!
//! One bad value makes Claude drop a whole `--settings` file, and the guard and the account's overrides are in that
//! file too. Only Claude knows which values are bad, so a launch asks before it merges a layer's settings or the user's
//! `--settings` into its own. What Claude has accepted is remembered until the settings or Claude change.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::ask;
use super::find_claude::ExecChain;
use super::request::{Program, Request};
use super::requirement::{Effect, Hindrance, Requirement, Topic};
use super::sources::Sources;
use crate::claude;
use crate::claude::credentials::HELPER_KEY;
use crate::claude::entries::SETTINGS;
use crate::claude::policy::ManagedPolicy;
use crate::claude::settings::{self, Settings, SettingsFile};
use crate::model::digest;
use crate::os::{draft, fs};
use crate::resolve::Workspace;
use crate::resolve::env::Env;
use crate::store::{Instance, Store};

/// In the store's cache: a digest of each pair of a Claude and settings that it has accepted, the latest first.
const ACCEPTED: &str = "accepted-settings.json";
const MOST_REMEMBERED: usize = 256;

/// A requirement for each file to be merged that Claude rejects or cannot be asked about, with `effect` on the launch.
/// The files that Claude accepts go into `accepted`.
pub fn for_launch(
    ws: Workspace,
    request: &Request,
    sources: &Sources,
    effect: Effect,
    accepted: &mut Accepted,
) -> Vec<Requirement> {
    // A wrapper that calls claudebox back hands it the file of the outer launch, which has asked already.
    let files: Vec<_> = sources.files_to_merge().filter(|file| !Instance::is_generated(&file.path)).collect();
    if files.is_empty() {
        return Vec::new();
    }
    // Without a Claude, the launch fails with a better message.
    let Some(claude) = command_line(ws, request) else { return Vec::new() };
    let version: Vec<_> = claude.iter().map(|file| fs::stamp_at(file).ok()).collect();
    let known = Accepted::read(ws.store);
    let mut problems = Vec::new();
    for SettingsFile { path, settings } in files {
        let key = digest(format!("{version:?} {settings}").as_bytes());
        if known.0.contains(&key) {
            continue;
        }
        log::debug!("settings: asking {} whether it loads {}", claude[0].display(), path.display());
        let (what, cause, fix) = match verdict(&claude, &ws.resolver.env, settings) {
            Ok(SettingsVerdict::Loads) => {
                accepted.0.push(key);
                continue;
            }
            Ok(SettingsVerdict::Rejects(keys)) => (
                settings_in(path),
                format!("Claude rejects {keys}"),
                "correct that value; one bad value makes Claude drop all the settings that claudebox gives it",
            ),
            Err(e) => (
                format!("a check of {}", settings_in(path)),
                format!("Claude gave no answer when asked whether it accepts some settings ({e:#})"),
                "if `claude` is a shim that works only in this folder, set CLAUDEBOX_CLAUDE to the program itself",
            ),
        };
        problems.push(Requirement::defeated(Hindrance::new(effect, cause, fix), Topic::Settings, what));
    }
    problems
}

/// How a requirement names the content of a settings file.
pub fn settings_in(file: &Path) -> String {
    format!("the settings in {}", file.display())
}

/// The absolute paths that start the Claude of this launch: a program, and under `node` its script.
fn command_line(ws: Workspace, request: &Request) -> Option<Vec<PathBuf>> {
    let program = match &request.program {
        Program::Claude => ExecChain::inherited(&ws.resolver.env).find(ws.resolver).ok()?.0,
        Program::Other(program) => which::which(program).ok()?,
    };
    let script = request.args[..request.flags_at()?].iter().map(PathBuf::from);
    [program].into_iter().chain(script).map(|path| std::path::absolute(path).ok()).collect()
}

#[derive(Default)]
pub struct Accepted(Vec<u64>);

impl Accepted {
    /// A cache that cannot be read only means that Claude is asked again.
    fn read(store: &Store) -> Self {
        Self(fs::read_json(&store.cache_dir().join(ACCEPTED)).ok().flatten().unwrap_or_default())
    }

    pub fn remember(&self, store: &Store) -> io::Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let mut all = [self.0.clone(), Self::read(store).0].concat();
        all.truncate(MOST_REMEMBERED);
        fs::create_private_dir(&store.cache_dir())?;
        draft::write_json(&store.cache_dir().join(ACCEPTED), &all)
    }
}

pub enum SettingsVerdict {
    /// Perhaps without an entry that Claude skips, such as a hook for an event that it does not know.
    Loads,
    /// With the keys at fault, as a phrase.
    Rejects(String),
}

/// `claude` is the command line that starts Claude.
pub fn verdict(claude: &[PathBuf], user: &Env, settings: &Settings) -> Result<SettingsVerdict> {
    let trial = Trial { claude, user, dir: tempfile::tempdir()? };
    let mut settings = settings.clone();
    settings.disarm_variables();
    if trial.shows_marker(&settings)? {
        return Ok(SettingsVerdict::Loads);
    }
    let keys = trial.invalid_keys(&settings);
    // If the marker does not show in empty settings either, only `doctor` can tell. That of older releases needs a terminal.
    let is_dropped = trial.shows_marker(&Settings::default())?;
    match keys {
        Ok(keys) if !keys.is_empty() => Ok(SettingsVerdict::Rejects(keys.join(", "))),
        _ if is_dropped => Ok(SettingsVerdict::Rejects("a value".into())),
        Ok(_) => Ok(SettingsVerdict::Loads),
        Err(e) => Err(e),
    }
}

/// A Claude with an empty config dir and no login, which can therefore change nothing and bill nobody.
struct Trial<'a> {
    claude: &'a [PathBuf],
    user: &'a Env,
    dir: tempfile::TempDir,
}

impl Trial<'_> {
    /// Adds a key helper as a marker, and sees whether `auth status` reports it; Claude does not run it. Unlike `doctor`,
    /// this tells a file that is dropped from one in which an entry is skipped.
    fn shows_marker(&self, settings: &Settings) -> Result<bool> {
        if ManagedPolicy::read(&[]).files().any(|file| file.settings.has_key_helper()) {
            return Ok(false);
        }
        let mut marked = settings.clone();
        if marked.0.get(HELPER_KEY).is_none_or(Value::is_string) {
            marked.set_key_helper("true");
        }
        let status: Value = serde_json::from_str(&self.run(&marked, &["auth", "status"])?.stdout).unwrap_or_default();
        Ok(status["apiKeySource"] == HELPER_KEY)
    }

    /// The keys in lines such as `- /tmp/settings.json › model: Expected string`. The reasons may quote a secret.
    fn invalid_keys(&self, settings: &Settings) -> Result<Vec<String>> {
        let answer = self.run(settings, &["doctor"])?;
        let key = |line: &str| Some(line.split_once(&format!("{SETTINGS} › "))?.1.split(':').next()?.to_owned());
        let mut keys: Vec<_> = answer.stdout.lines().filter_map(key).collect();
        keys.dedup();
        ensure!(answer.status.success() || !keys.is_empty(), "`claude doctor` ended with {}", answer.status);
        Ok(keys)
    }

    fn run(&self, settings: &Settings, subcommand: &[&str]) -> Result<ask::Answer> {
        let file = self.dir.path().join(SETTINGS);
        draft::write(&file, settings.to_string().as_bytes())?;
        let mut command = std::process::Command::new(&self.claude[0]);
        command.args(&self.claude[1..]).arg(claude::args::with_value(settings::FLAG, file));
        command.current_dir(&self.dir).env_clear().envs(self.variables());
        command.env(claude::CONFIG_DIR, self.dir.path().join("config")).env_remove(claude::STORAGE_DIR);
        command.env(claude::NO_TRAFFIC, "1");
        ExecChain::for_question(&self.claude[0]).hand_to(&mut command);
        ask::run(command, subcommand)
    }

    /// Only the variables that say where things are, which a version manager's shim needs. Any other may be a credential.
    fn variables(&self) -> impl Iterator<Item = (String, OsString)> {
        let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        names.filter_map(|name| {
            let value = self.user.get(&name)?;
            let is_a_place = name == "PATH" || name.starts_with("CLAUDEBOX_") || Path::new(&value).is_absolute();
            is_a_place.then_some((name, value))
        })
    }
}
