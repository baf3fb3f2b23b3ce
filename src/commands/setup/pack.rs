//! Putting the set-up into a backup.

use std::collections::HashSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use itertools::Itertools;

use super::files::{self, Boundaries};
use super::mentions::Mentions;
use crate::claude::Base;
use crate::claude::credentials::HELPER_KEY;
use crate::claude::entries::{PLUGINS, SETTINGS, STATE};
use crate::claude::hook_command::files_named_by;
use crate::claude::plugin::PluginList;
use crate::claude::settings::Settings;
use crate::claude::state::StateFile;
use crate::os::fs::{self, Optional};
use crate::os::path::{self, resolve};
use crate::resolve::{Workspace, account};
use crate::store::InstanceKey;
use crate::transfer::Report;
use crate::transfer::archive::keys::{self, LARGEST};
use crate::transfer::archive::{Role, SetupFolder, SetupManifest, Writer};
use crate::ui::count;
use crate::user_state::servers;

/// Packs the config, the usual base, the rules' bases and the layers. `bases` are all that have been in use.
/// `report` gets what is left out or cannot be read. Returns a summary.
pub fn pack(ws: Workspace, bases: &[InstanceKey], writer: &mut Writer, report: &mut Report) -> Result<String> {
    let mut homes = vec![resolve(&ws.store.home), ws.store.home.clone()];
    homes.dedup();
    let mut packer = SetupPacker {
        boundaries: Boundaries::of(ws)?,
        mentions: Mentions::under(&ws.store.home, &homes),
        writer,
        report,
        home: &ws.store.home,
        key_helpers: HashSet::new(),
        files: 0,
        servers: 0,
    };
    let config = &ws.resolver.config;
    if let Some(file) = &config.file {
        packer.file(file, &SetupManifest::config_file())?;
    }

    let usual = files::usual_base(ws);
    let mut folders = vec![packer.base(&usual, SetupFolder::new(Role::UsualBase, 0, usual.dir()))?];
    let mut seen = HashSet::from([resolve(usual.dir())]);
    for dir in config.bases().filter(|dir| !ws.store.encloses(dir) && seen.insert(resolve(dir))) {
        let base = Base::at(&dir, &ws.store.home);
        folders.push(packer.base(&base, SetupFolder::new(Role::RuledBase, folders.len(), &dir))?);
    }
    let accounts = account::all(ws.resolver, ws.store)?.into_iter().map(|account| Base::custom(&account.dir));
    let used = bases.iter().map(|key| key.base.clone());
    for other in [Base::default_in(&ws.store.home)].into_iter().chain(accounts).chain(used) {
        if seen.insert(resolve(other.dir())) && has_own_setup(&other, &usual)? {
            let why = "its own set-up and MCP servers, since no rule in the config has it as `base`; copy them by hand";
            packer.report.left.push((other.dir().into(), why));
        }
    }
    for dir in config.layers().map(|layer| layer.value).unique() {
        folders.extend(packer.layer(SetupFolder::new(Role::Layer, folders.len(), &dir))?);
    }

    let why = "your settings, servers or CLAUDE.md use this file, which is outside their folder; copy it by hand";
    packer.report.left.extend(packer.mentions.outside(&folders).into_iter().map(|file| (file, why)));
    let (files, servers) = (count(packer.files, "file"), count(packer.servers, "MCP server"));
    let config = if config.file.is_some() { "the config and " } else { "" };
    let layers = count(folders.iter().filter(|folder| matches!(folder.role, Role::Layer)).count(), "layer");
    let plugins = count(folders.iter().map(|folder| folder.plugins.plugins.len()).sum(), "plugin");
    writer.setup = Some(SetupManifest { homes, folders });
    Ok(format!("{files} (with {config}{layers}), {servers}, and the names of {plugins}"))
}

fn setup_entries(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut entries = fs::entries(dir)?;
    entries.retain(|entry| entry.file_name().is_some_and(files::is_setup_name));
    Ok(entries)
}

/// Whether `other`, a base or an account's folder, has set-up that is not a link to that of `usual`.
fn has_own_setup(other: &Base, usual: &Base) -> io::Result<bool> {
    let is_own = |entry: &PathBuf| resolve(entry) != resolve(&usual.dir().join(entry.file_name().unwrap_or_default()));
    // The backup of the history reports a state file that cannot be parsed.
    let has_own_servers = servers::lacking(&other.state_file(), &usual.state_file()).is_ok_and(|own| !own.is_empty());
    Ok(has_own_servers || setup_entries(other.dir())?.iter().any(is_own))
}

struct SetupPacker<'a, 'w> {
    boundaries: Boundaries<'a>,
    mentions: Mentions<'a>,
    writer: &'a mut Writer<'w>,
    report: &'a mut Report,
    home: &'a Path,
    /// The scripts that `apiKeyHelper` settings run.
    key_helpers: HashSet<PathBuf>,
    /// How many have been packed.
    files: usize,
    servers: usize,
}

impl SetupPacker<'_, '_> {
    fn base(&mut self, base: &Base, mut folder: SetupFolder) -> Result<SetupFolder> {
        self.note_key_helper(&folder.path);
        for entry in setup_entries(&folder.path)? {
            self.tree(&entry, &mut folder)?;
        }
        self.servers(&base.state_file(), &folder)?;
        match PluginList::read(&base.dir().join(PLUGINS)) {
            Ok(plugins) => folder.plugins = plugins,
            Err(e) => {
                let kind = e.downcast_ref::<io::Error>().map_or(io::ErrorKind::InvalidData, io::Error::kind);
                self.report.failures.push(io::Error::new(kind, format!("{e:#}")));
            }
        }
        Ok(folder)
    }

    fn layer(&mut self, mut folder: SetupFolder) -> Result<Option<SetupFolder>> {
        let objection = if fs::is_dir(&folder.path)? {
            self.boundaries.objection(&folder.path)
        } else {
            Some("the config names it as a layer, but it is not a folder")
        };
        if let Some(why) = objection {
            self.report.left.push((folder.path, why));
            return Ok(None);
        }
        self.note_key_helper(&folder.path);
        for entry in fs::entries(&folder.path)? {
            if entry.file_name().is_some_and(files::is_setup_entry) {
                self.tree(&entry, &mut folder)?;
            } else {
                self.report.left.push((entry, files::NOT_SETUP));
            }
        }
        Ok(Some(folder))
    }

    fn note_key_helper(&mut self, dir: &Path) {
        // Packing the settings reports them if they cannot be read.
        let Settings(settings) = Settings::read(&dir.join(SETTINGS)).unwrap_or_default();
        let command = settings.get(HELPER_KEY).and_then(|command| command.as_str()).unwrap_or_default();
        self.key_helpers.extend(files_named_by(command, dir, self.home).iter().map(|file| resolve(file)));
    }

    fn tree(&mut self, entry: &Path, folder: &mut SetupFolder) -> io::Result<()> {
        for file in self.boundaries.files_at(&folder.path, entry, &mut folder.links, self.report) {
            self.file(&file, &path::rebase(&file, &folder.path, &folder.folder).unwrap_or_default())?;
        }
        Ok(())
    }

    fn file(&mut self, from: &Path, name: &Path) -> io::Result<()> {
        let read = self.report.attempt(fs::read_with_metadata(from, LARGEST).optional());
        let Some((content, metadata)) = read.flatten() else { return Ok(()) };
        if keys::is_a_login(&content) {
            self.report.left.push((from.into(), "it is a copy of a login"));
            return Ok(());
        }
        let Some(content) = self.without_keys(from, content) else { return Ok(()) };
        self.mentions.read(from, &content);
        self.files += 1;
        self.writer.add_file(name, &content, metadata.mode())
    }

    /// Of the state file, only the user-scope servers are set-up.
    fn servers(&mut self, state_file: &Path, folder: &SetupFolder) -> io::Result<()> {
        let Some(file) = self.report.attempt(StateFile::read(state_file)) else { return Ok(()) };
        // The backup of the base's history reports a file that cannot be parsed.
        let Ok(servers) = file.parse().map(|mut state| state.take_servers()) else { return Ok(()) };
        let mut content = Vec::new();
        servers.write_to(&mut content)?;
        self.mentions.add_json(&serde_json::from_slice(&content)?);
        self.servers += servers.units().len();
        let content = self.without_keys(state_file, content).unwrap_or_default();
        self.writer.add_file(&folder.folder.join(STATE), &content, 0o600)
    }

    /// `None` if the keys cannot be taken out without harm to the rest.
    fn without_keys(&mut self, file: &Path, content: Vec<u8>) -> Option<Vec<u8>> {
        let content = match keys::masked(&content) {
            None => content,
            Some(_) if str::from_utf8(&content).is_err() => {
                self.report.left.push((file.into(), "it holds an API key; copy it by hand"));
                return None;
            }
            Some(masked) => {
                self.report.left.push((file.into(), "only the keys in it; the rest of the file is in the backup"));
                masked
            }
        };
        if keys::may_hold_a_key(file, &content) || self.key_helpers.contains(&resolve(file)) {
            self.writer.may_hold_keys.push(file.into());
        }
        Some(content)
    }
}
