//! The settings that Claude will read beside ours, and whether ours can be given to it at all.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;

use super::requirement::{Effect, Hindrance, Requirement, Topic};
use crate::claude::entries::SETTINGS;
use crate::claude::policy::ManagedPolicy;
use crate::claude::settings::{self, Settings, SettingsFile};
use crate::claude::{Base, args};
use crate::os::fs;
use crate::resolve::Target;
use crate::resolve::layer::Layer;
use crate::store::Instance;

pub struct Sources {
    /// Whether Claude reads the config dir's settings and instructions.
    pub reads_user_files: bool,
    /// The user's `settings.json`.
    pub shared: Option<SettingsFile>,
    /// The other files that Claude finds by itself, and that `--settings` outranks.
    found: Vec<SettingsFile>,
    /// Why each further one of those cannot be read. Claude may read it all the same.
    unread: Vec<io::Error>,
    layers: Vec<SettingsFile>,
    /// The user's own `--settings`.
    pub given: Option<SettingsFile>,
    /// Why that cannot be merged with ours, if it cannot.
    pub fault_in_given: Option<Hindrance>,
    /// Where a flag of ours can go among the arguments.
    pub flags_at: Option<usize>,
    pub policy: ManagedPolicy,
}

/// Where Claude will run.
pub struct Site<'a> {
    pub target: &'a Target,
    pub cwd: &'a Path,
    /// `None` for a launch on the base.
    pub instance: Option<&'a Instance>,
}

impl Sources {
    pub fn read(site: &Site, layers: &[Layer], args: &[OsString], flags_at: Option<usize>) -> Self {
        let Site { target, cwd, instance } = *site;
        let account = target.named_account();
        let login_dir = account.map_or(target.base().dir(), |account| &account.dir);
        // On the base, Claude runs in the account's folder. A new one is about to get the base's set-up.
        let own_base = account.filter(|account| instance.is_none() && account.dir.join(SETTINGS).exists());
        let base = own_base.map_or(target.base().clone(), |account| Base::Custom(account.dir.clone()));
        let reads_user_files = args::reads_user_settings(args);
        let mut unread = Vec::new();
        let mut read = |file| SettingsFile::read(file).map_err(|e| unread.push(e)).ok().flatten();
        let shared = if reads_user_files { read(base.dir().join(SETTINGS)) } else { None };

        let mut found = Vec::new();
        if account.is_some() {
            found.extend(SettingsFile::in_state_file(base.state_file()));
        }
        let rules = &target.project.settings;
        let mut policy = ManagedPolicy::default();
        // A launch that no rule or account concerns reads nothing more.
        if account.is_some()
            || !layers.is_empty()
            || !rules.env().is_empty()
            || rules.guard()
            || rules.recall().is_some()
        {
            let checkout = cwd.ancestors().find(|dir| dir.join(".git").exists());
            let mut folders = Vec::from_iter([&*target.project.natural_root].into_iter().chain(checkout).chain([cwd]));
            folders.dedup();
            let worktree = args::worktree(args).map(|name| settings::worktree_dir(&target.project.natural_root, name));
            folders.extend(worktree.as_deref());
            let files = folders.iter().flat_map(|dir| settings::IN_PROJECT.map(|file| dir.join(file)));
            found.extend(files.filter_map(read));

            let holder = instance.filter(|instance| instance.record.login.account.as_ref() == account);
            policy = ManagedPolicy::read(&Vec::from_iter(
                holder.map(|instance| &*instance.dir).into_iter().chain([login_dir]),
            ));
        } else {
            unread.clear();
        }

        let layers = layers.iter().filter(|layer| !layer.settings.0.is_empty());
        let layers = layers.map(|it| SettingsFile { path: it.dir.join(SETTINGS), settings: it.settings.clone() });
        let value = args::values_of(args, settings::FLAG).last().filter(|_| flags_at.is_some());
        let (given, fault_in_given) = match value.map(read_given).transpose() {
            Ok(given) => (given, None),
            Err(e) => (None, Some(Hindrance::new(Effect::Refuse, e, "mend that, or leave out --settings"))),
        };
        let layers = layers.collect();
        Self { reads_user_files, shared, found, unread, layers, given, fault_in_given, flags_at, policy }
    }

    /// For a launch in which the user's own `--settings` stays on the command line, so that ours cannot go there.
    pub fn leave_given_alone(&mut self) {
        self.found.extend(self.given.take());
        self.flags_at = None;
    }

    /// What keeps our settings from Claude, if anything does.
    pub fn hindrance(&self) -> Option<Hindrance> {
        if self.flags_at.is_none() {
            let fix = "only a session that claudebox starts as `claude` gets them";
            return Some(Hindrance::new(Effect::Warn, "claudebox cannot give this command --settings", fix));
        }
        self.fault_in_given.clone()
    }

    /// The files that Claude reads without our help, the weakest first.
    pub fn files_claude_loads_itself(&self) -> impl DoubleEndedIterator<Item = &SettingsFile> {
        self.shared.iter().chain(&self.found)
    }

    /// The files that are merged into ours, the weakest first.
    pub fn files_merged_into_ours(&self) -> impl DoubleEndedIterator<Item = &SettingsFile> {
        self.layers.iter().chain(&self.given)
    }

    /// Every file but the policy's, the weakest first.
    pub fn all(&self) -> impl DoubleEndedIterator<Item = &SettingsFile> {
        self.files_claude_loads_itself().chain(self.files_merged_into_ours())
    }

    /// The value that these files give a variable, in place of the one in the environment.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.all().rev().find_map(|file| file.settings.variable(name))
    }

    /// A warning for each file that may defeat a rule or an account unseen.
    pub fn unchecked(&self) -> impl Iterator<Item = Requirement> {
        self.unread.iter().map(|e| {
            let hindrance = Hindrance::new(Effect::Warn, e, "mend that file; Claude may obey it all the same");
            Requirement::defeated(hindrance, Topic::Settings, "the check that it overrides no account or rule")
        })
    }
}

/// The value of `--settings` is JSON, or a file's path.
fn read_given(value: &OsStr) -> io::Result<SettingsFile> {
    let given = if value.as_encoded_bytes().trim_ascii_start().starts_with(b"{") {
        let invalid = |_| io::Error::other("the value of --settings is not valid JSON");
        SettingsFile {
            path: settings::FLAG.into(),
            settings: Settings::parse(value.as_encoded_bytes()).map_err(invalid)?,
        }
    } else {
        let path = fs_err::canonicalize(value)?;
        SettingsFile { settings: Settings::read(&path)?.anchored_at(path.parent().unwrap_or(&path)), path }
    };
    match given.settings.fault() {
        Some(fault) => Err(fs::error(&given.path, io::ErrorKind::InvalidData, fault)),
        None => Ok(given),
    }
}
