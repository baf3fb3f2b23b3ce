//! The links through which an instance sees the user's set-up. Everything in the base is linked, except
//! what is Claude's own state, claudebox's own, a hook's output, or isolated by a rule.

use std::cell::OnceCell;
use std::ffi::{OsStr, OsString};
use std::fs::FileType;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::claude::Base;
use crate::claude::entries::{Kind, SETTINGS, SETUP_FILES, SETUP_FOLDERS};
use crate::claude::hook_command::HookFiles;
use crate::claude::settings::Settings;
use crate::disposal;
use crate::os::fs::{self, Listing};
use crate::os::{draft, path};
use crate::store::inventory::{self, kind};
use crate::store::{Instance, MCP, Rules, Store};

/// An instance and its base, each listed once.
pub struct Links<'a> {
    pub store: &'a Store,
    pub dir: &'a Path,
    pub rules: &'a Rules,
    base_as_given: &'a Path,
    /// The base's canonical path.
    pub base: PathBuf,
    pub in_base: Listing,
    pub in_instance: Listing,
    hook_files: OnceCell<HookFiles>,
}

impl<'a> Links<'a> {
    pub fn of(store: &'a Store, instance: &'a Instance) -> io::Result<Self> {
        Self::read(store, &instance.dir, instance.base(), &instance.record.rules)
    }

    /// `dir` is an instance, or an account's own folder.
    pub fn read(store: &'a Store, dir: &'a Path, base: &'a Base, rules: &'a Rules) -> io::Result<Self> {
        let base_as_given = base.dir();
        let base = path::resolve(base.dir());
        let (in_base, in_instance) = (fs::list(&base)?, fs::list(dir)?);
        Ok(Self { store, dir, rules, base_as_given, in_base, in_instance, base, hook_files: OnceCell::new() })
    }

    /// What the shared hooks and status line run and write when they run for this instance.
    pub fn hook_files(&self) -> &HookFiles {
        self.hook_files.get_or_init(|| {
            // Claude itself reports settings that do not parse.
            let settings = Settings::read(&self.base.join(SETTINGS)).unwrap_or_default();
            let mut files = HookFiles::default();
            settings.commands().iter().for_each(|(_, command)| files.add(command, self.dir, &self.store.home));
            files
        })
    }

    /// Whether the entry is a log, or a file that a shared hook's command writes. Through a link, it would gather every
    /// project's data and show it to all. A script's text is no guide: a wrong guess would hide a file that it reads.
    pub fn is_hook_output(&self, name: &OsStr) -> bool {
        let is_a_log = Path::new(name).extension().is_some_and(|extension| extension == "log" || extension == "jsonl");
        kind(name) == Kind::Unknown
            && !self.in_base.get(name).is_some_and(FileType::is_dir)
            && (is_a_log || self.hook_files().outputs.contains(&self.dir.join(name)))
    }

    pub fn can_be_linked(&self, name: &OsStr) -> bool {
        matches!(kind(name), Kind::Setup | Kind::Unknown) && !self.is_hook_output(name)
    }

    /// The entries that are linked unless a rule isolates them.
    pub fn linkable(&self) -> impl Iterator<Item = &OsStr> {
        let always = SETUP_FILES.into_iter().chain(SETUP_FOLDERS).map(OsStr::new);
        let missing = always.filter(|name| !self.in_base.contains_key(*name));
        let is_store = |name: &OsStr| match self.store.dir.strip_prefix(self.base_as_given) {
            Ok(inside) => inside.iter().next().map_or(name.to_str().is_some_and(Store::is_our_name), |top| top == name),
            Err(_) => false,
        };
        let present = self.in_base.keys().map(OsString::as_os_str);
        present.filter(move |name| self.can_be_linked(name) && !is_store(name)).chain(missing)
    }

    pub fn is_isolated(&self, name: &OsStr) -> bool {
        name.to_str().is_some_and(|name| self.rules.isolates(name))
    }

    /// Whether something of the project's own keeps the shared settings out.
    pub fn has_own_settings(&self) -> bool {
        let name = OsStr::new(SETTINGS);
        self.in_instance.contains_key(name) && !self.is_isolated(name) && !self.is_our_link(name)
    }

    /// Brings the links up to date. It goes on after an error, and returns the first.
    pub fn link_all(&self) -> io::Result<()> {
        let mut result = Ok(());
        for name in self.linkable().filter(|name| !self.is_isolated(name) && !self.is_layered(name)) {
            result = result.and(self.link(name));
        }
        let is_wanted =
            |name: &OsStr| (is_always_linked(name) || self.in_base.contains_key(name)) && self.can_be_linked(name);
        for (name, _) in self.in_instance.iter().filter(|(name, kind)| kind.is_symlink() && !is_wanted(name)) {
            result = result.and(self.unlink(name));
        }
        result
    }

    pub fn isolate_all(&self) -> io::Result<()> {
        self.rules.isolate.iter().filter(|name| *name != MCP).try_for_each(|name| self.isolate(name.as_ref()))
    }

    /// Something of the project's own stays where the link belongs.
    fn link(&self, name: &OsStr) -> io::Result<()> {
        let link = self.dir.join(name);
        let entry = self.base.join(name);
        let target = match self.in_base.get(name) {
            // Claude follows only one link when it saves, and replaces the next with a file.
            Some(kind) if kind.is_symlink() => path::resolve(&entry),
            None if is_setup_folder(name) => {
                fs::create_private_dir(&entry)?;
                entry
            }
            Some(_) | None => entry,
        };
        match self.in_instance.get(name) {
            Some(kind) if kind.is_symlink() => {
                if link.read_link().is_ok_and(|current| current == target) || !self.is_our_link(name) {
                    return Ok(());
                }
                draft::relink(&link, &target)?;
            }
            // This removes only a folder that the project never put anything in.
            Some(_) if fs::remove_empty_dir(&link).is_err() => return Ok(()),
            Some(_) | None => match fs::symlink(&target, &link) {
                Err(e) if e.kind() == ErrorKind::AlreadyExists => return Ok(()),
                other => other?,
            },
        }
        inventory::record_link(self.dir, &target)
    }

    fn isolate(&self, name: &OsStr) -> io::Result<()> {
        let own = self.dir.join(name);
        self.unlink(name)?;
        let is_folder = is_setup_folder(name) || self.base.join(name).is_dir();
        if is_folder && own.symlink_metadata().is_err() {
            // Without the folder the entry is isolated all the same.
            _ = fs::create_private_dir(&own);
        }
        Ok(())
    }

    /// Removes a link that claudebox made. One that the user made stays.
    pub fn unlink(&self, name: &OsStr) -> io::Result<()> {
        if self.is_our_link(name) { disposal::unlink(&self.dir.join(name)) } else { Ok(()) }
    }

    fn is_our_link(&self, name: &OsStr) -> bool {
        inventory::is_our_link(self.dir, name, &self.base)
    }
}

/// Whether the entry is linked even while the base lacks it, so that Claude creates it there.
pub fn is_always_linked(name: &OsStr) -> bool {
    is_setup_folder(name) || SETUP_FILES.iter().any(|file| name == *file)
}

fn is_setup_folder(name: &OsStr) -> bool {
    SETUP_FOLDERS.iter().any(|folder| name == *folder)
}
