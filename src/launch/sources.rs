//! The settings files that Claude will read, and whether this launch can give it a `--settings` file at all.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use super::requirement::{Effect, Hindrance, Requirement, Topic};
use crate::claude::entries::SETTINGS;
use crate::claude::policy::{self, ManagedPolicy};
use crate::claude::settings::{self, Settings, SettingsFile};
use crate::claude::{Base, args};
use crate::resolve::Target;
use crate::resolve::layer::Layer;
use crate::store::Instance;

#[derive(Default)]
pub struct Sources {
    /// Whether Claude reads the config dir's settings and instructions.
    pub reads_user_files: bool,
    /// The user's `settings.json`.
    pub shared: Option<SettingsFile>,
    /// The other files that Claude finds by itself, such as the project's. `--settings` outranks them.
    found: Vec<SettingsFile>,
    /// An error for each file that claudebox cannot read. Claude may read it all the same.
    unreadable: Vec<io::Error>,
    layers: Vec<SettingsFile>,
    /// The user's own `--settings`.
    pub given: Option<SettingsFile>,
    /// What flags such as `--disallowedTools` say.
    pub in_args: Option<SettingsFile>,
    /// Why the user's own `--settings` cannot be merged with anything, if it cannot.
    pub fault_in_given: Option<Hindrance>,
    /// Where claudebox can put a flag among the arguments.
    pub flags_at: Option<usize>,
    pub policy: ManagedPolicy,
}

/// Where Claude will run.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub target: &'a Target,
    pub cwd: &'a Path,
    /// `None` for a launch on the base.
    pub instance: Option<&'a Instance>,
}

impl Site<'_> {
    /// The config dir whose `settings.json` and state file are the user's in this launch.
    fn user_config(&self) -> Base {
        match self.target.named_account() {
            // `--plain` runs in the account's own folder. A new folder is about to get the base's set-up.
            Some(account) if self.instance.is_none() && account.dir.join(SETTINGS).exists() => {
                Base::Custom(account.dir.clone())
            }
            _ => self.target.base().clone(),
        }
    }

    /// Whether an account or a rule depends on what the settings files say.
    fn has_anything_to_enforce(&self) -> bool {
        let rules = &self.target.project.settings;
        self.target.named_account().is_some()
            || rules.layers().next().is_some()
            || !rules.env().is_empty()
            || rules.guard()
            || rules.recall().is_some()
    }

    /// The project's own settings files, in each folder that Claude may take for the project's.
    fn project_files(&self, args: &[OsString]) -> Vec<PathBuf> {
        let repository = &self.target.project.natural_root;
        let mut folders = vec![repository.clone()];
        folders.extend(self.cwd.ancestors().find(|dir| dir.join(".git").exists()).map(PathBuf::from));
        folders.push(self.cwd.into());
        folders.extend(args::worktree(args).map(|name| settings::worktree_dir(repository, name)));
        folders.dedup();
        let files = settings::IN_PROJECT.into_iter().zip(["project", "local"]);
        let files = files.filter(|(_, source)| args::reads_settings(args, source));
        folders.iter().flat_map(|dir| files.clone().map(|(file, _)| dir.join(file))).collect()
    }

    /// The policy is cached with the account's login, and in the instance if that account was the last to use it.
    fn policy(&self) -> ManagedPolicy {
        let account = self.target.named_account();
        let login_dir = account.map_or(self.target.base().dir(), |account| &account.dir);
        match self.instance {
            Some(instance) if instance.record.login.account.as_ref() == account => {
                ManagedPolicy::read(&[&instance.dir, login_dir])
            }
            _ => ManagedPolicy::read(&[login_dir]),
        }
    }
}

impl Sources {
    pub fn read(site: &Site, layers: &[Layer], args: &[OsString], flags_at: Option<usize>) -> Self {
        let mut sources = Self {
            reads_user_files: args::reads_settings(args, "user"),
            in_args: flags_at.map(|_| SettingsFile { path: PathBuf::new(), settings: args::permissions(args) }),
            policy: site.policy(),
            layers: layers.iter().filter_map(Layer::settings_file).collect(),
            flags_at,
            ..Self::default()
        };
        let user_config = site.user_config();
        if sources.reads_user_files {
            sources.shared = sources.read_file(user_config.dir().join(SETTINGS));
        }
        if site.target.named_account().is_some() {
            sources.found.extend(SettingsFile::in_state_file(user_config.state_file()));
        }
        for path in site.project_files(args) {
            let file = sources.read_file(path);
            sources.found.extend(file);
        }
        if !site.has_anything_to_enforce() {
            // Claude itself reports a broken file, and here that file can defeat nothing.
            sources.unreadable.clear();
        }
        if flags_at.is_some()
            && let Some(value) = args::values_of(args, settings::FLAG).last()
        {
            match read_given(value, site.cwd) {
                Ok(given) => sources.given = Some(given),
                Err(e) => {
                    sources.fault_in_given =
                        Some(Hindrance::new(Effect::Refuse, e, "mend that, or leave out --settings"));
                }
            }
        }
        sources
    }

    fn read_file(&mut self, path: PathBuf) -> Option<SettingsFile> {
        SettingsFile::read(path).unwrap_or_else(|e| {
            self.unreadable.push(e);
            None
        })
    }

    /// For a launch in which the user's own `--settings` stays on the command line, which leaves no room for another.
    pub fn leave_given_alone(&mut self) {
        self.found.extend(self.given.take());
        self.flags_at = None;
    }

    pub fn given_settings(&self) -> Settings {
        self.given.as_ref().map(|given| given.settings.clone()).unwrap_or_default()
    }

    /// Why this launch cannot give Claude any settings, if it cannot.
    pub fn hindrance(&self) -> Option<Hindrance> {
        if self.flags_at.is_none() {
            let fix = "for that, start Claude with `claudebox` itself, or through the editor's wrapper";
            return Some(Hindrance::new(Effect::Warn, "this command takes no --settings", fix));
        }
        self.fault_in_given.clone()
    }

    /// A hindrance if the organisation's policy turns `key` on.
    pub fn policy_hindrance(&self, key: &str, effect: Effect) -> Option<Hindrance> {
        Some(Hindrance::policy(effect, self.policy.enabling(key)?, key))
    }

    /// A hindrance if the organisation's policy makes Claude ignore the launch's permission rules, or may do so.
    pub fn rules_hindrance(&self, effect: Effect) -> Option<Hindrance> {
        self.policy_hindrance(policy::ONLY_ITS_RULES, effect).or_else(|| {
            let has_helper =
                |file: &&SettingsFile| policy::HELPERS.iter().any(|key| file.settings.0.contains_key(*key));
            let file = self.policy.files().find(has_helper)?.path.display();
            let cause = format!("the policyHelper in {file} can make Claude ignore all permission rules but its own");
            Some(Hindrance::new(effect, cause, "ask your administrator to put these rules into the policy"))
        })
    }

    /// What the user wrote, and no repository or organisation did.
    pub fn users_own(&self) -> impl Iterator<Item = &SettingsFile> {
        let local = self.found.iter().filter(|file| file.path.ends_with(settings::IN_PROJECT[1]));
        self.shared.iter().chain(local).chain(self.files_to_merge()).chain(&self.in_args)
    }

    /// The weakest first.
    pub fn files_claude_loads_itself(&self) -> impl DoubleEndedIterator<Item = &SettingsFile> {
        self.shared.iter().chain(&self.found)
    }

    /// The files that reach Claude only inside the launch's own `--settings`, the weakest first.
    pub fn files_to_merge(&self) -> impl DoubleEndedIterator<Item = &SettingsFile> {
        self.layers.iter().chain(&self.given)
    }

    /// Every file but the policy's, the weakest first.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &SettingsFile> {
        self.files_claude_loads_itself().chain(self.files_to_merge())
    }

    /// The value that these files give a variable, in place of the one in the environment.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.all().rev().find_map(|file| file.settings.variable(name))
    }

    /// A warning for each file that may defeat a rule or an account unseen.
    pub fn unchecked(&self) -> impl Iterator<Item = Requirement> {
        self.unreadable.iter().map(|e| {
            let hindrance = Hindrance::new(Effect::Warn, e, "mend that file; Claude may obey it all the same");
            let what = "a check that this file leaves your account and rules alone";
            Requirement::defeated(hindrance, Topic::Settings, what)
        })
    }
}

/// The value of `--settings` is JSON, or a file's path.
fn read_given(value: &OsStr, cwd: &Path) -> io::Result<SettingsFile> {
    if !value.as_encoded_bytes().trim_ascii_start().starts_with(b"{") {
        return SettingsFile::read_to_merge(fs_err::canonicalize(cwd.join(value))?);
    }
    match Settings::parse(value.as_encoded_bytes()) {
        Ok(settings) => SettingsFile { path: settings::FLAG.into(), settings }.checked(),
        Err(_) => Err(io::Error::other("the value of --settings is not valid JSON")),
    }
}
