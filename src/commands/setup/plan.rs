//! What `--restore --setup` would add, as a value. The archive is not trusted: it chooses no place but the config,
//! the bases and the layers, and no link leads a file out of those.

use std::collections::HashMap;
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, anyhow};
use indexmap::IndexMap;
use itertools::Itertools;

use super::files::{self, Boundaries};
use super::text_map::TextMap;
use crate::claude::entries::{PLUGINS, SETTINGS, STATE};
use crate::claude::plugin::PluginList;
use crate::claude::settings::Settings;
use crate::claude::state::{State, StateFile, Unit};
use crate::claude::{Base, lock};
use crate::disposal;
use crate::model::{Rename, digest};
use crate::os::draft::{self, Draft};
use crate::os::fs::{self, Optional};
use crate::os::path::{self, resolve};
use crate::resolve::config::Config;
use crate::resolve::{PathMap, Workspace};
use crate::transfer::Report;
use crate::transfer::archive::keys::{self, LARGEST};
use crate::transfer::archive::{Role, SetupFolder, SetupLink, SetupManifest};

/// Others may never write to what Claude runs.
const MODE_MASK: u32 = 0o775;

#[derive(Default)]
pub struct SetupPlan {
    source: SetupSource,
    /// By the item that they are listed as: a file, or a folder such as a skill.
    pub files: IndexMap<PathBuf, Vec<NewFile>>,
    /// A rule whose layer is missing stops its launches, even if the layer held nothing.
    pub empty_layers: Vec<PathBuf>,
    pub servers: Vec<NewServers>,
    /// By item, the files that are here with other content, each with its name in the archive.
    pub differing: IndexMap<PathBuf, Vec<(PathBuf, PathBuf)>>,
    /// The servers that are here with other settings, each with its state file.
    pub differing_servers: Vec<(String, PathBuf)>,
    /// The config that is to be added, if one is.
    pub new_config: Option<Config>,
    /// Each base, with the plugins that it lacks.
    pub bases: Vec<(Base, PluginList)>,
    /// The files that will have a placeholder where they had a key.
    pub keyless: Vec<PathBuf>,
    /// What is left out, or cannot be restored.
    pub exceptions: Report,
}

pub struct NewFile {
    pub path: PathBuf,
    /// Whether the file is executable, or settings with hooks, a status line or a key helper.
    pub runs_code: bool,
    content: Content,
}

enum Content {
    /// The name of a file in the archive, which is read again when it is written, since all may not fit in memory.
    Packed(PathBuf),
    /// `top` is the base or the layer.
    Link { top: PathBuf, target: PathBuf },
}

/// The unpacked backup.
#[derive(Default)]
struct SetupSource {
    dir: PathBuf,
    text_map: TextMap,
}

pub struct NewServers {
    pub state_file: PathBuf,
    pub names: Vec<String>,
    /// The content of a state file that has these servers.
    source: Vec<u8>,
}

impl SetupPlan {
    /// `dir` is the unpacked backup, and `renames` lead from its machine's paths to this one's.
    pub fn new(ws: Workspace, dir: &Path, manifest: &SetupManifest, renames: Vec<Rename>) -> Result<Self> {
        let text_map = TextMap::new(&renames, &manifest.homes, &resolve(&ws.store.home));
        let boundaries = Boundaries::of(ws)?;
        let plan = Self { source: SetupSource { dir: dir.into(), text_map }, ..Self::default() };
        let mut planner = SetupPlanner { ws, boundaries, homes: &manifest.homes, seen: HashMap::new(), plan };
        let config = planner.config()?;
        let path_map = PathMap::new(renames);
        for folder in &manifest.folders {
            let planned = planner.folder(folder, &path_map.apply(&folder.path), &config);
            planner.plan.exceptions.attempt(planned);
        }
        let mut plan = planner.plan;
        if config.file.as_ref().is_some_and(|file| plan.files.contains_key(file)) {
            plan.new_config = Some(config);
        }
        Ok(plan)
    }

    pub fn len(&self) -> usize {
        let servers: usize = self.servers.iter().map(|servers| servers.names.len()).sum();
        self.files.len() + self.empty_layers.len() + servers
    }

    /// Goes on past what fails, and returns those failures.
    pub fn apply(&self, ws: Workspace) -> Vec<io::Error> {
        let files = self.files.values().flatten();
        files.clone().filter_map(|file| file.path.parent()).unique().for_each(draft::clear_abandoned);
        // Links come last, so that no file is written through one.
        let files = files.sorted_by_key(|file| matches!(file.content, Content::Link { .. }));
        let files = files.map(|file| file.create(&self.source));
        let layers = self.empty_layers.iter().map(|dir| fs::create_private_dir(dir));
        let servers = self.servers.iter().map(|servers| servers.add(ws));
        files.chain(layers).chain(servers).filter_map(Result::err).collect()
    }
}

impl NewFile {
    fn create(&self, source: &SetupSource) -> io::Result<()> {
        let create_folder = || fs::create_private_dir(self.path.parent().unwrap_or(&self.path));
        let (content, mode) = match &self.content {
            Content::Packed(name) => source.read(name)?,
            Content::Link { top, .. } if disposal::link_above(top, &self.path).is_some() => {
                return Err(fs::error(&self.path, ErrorKind::InvalidInput, "its folder is a link"));
            }
            Content::Link { target, .. } => return create_folder().and_then(|()| fs::symlink(target, &self.path)),
        };
        create_folder()?;
        let mut draft = Draft::new(&self.path, mode)?;
        draft.write_all(&content)?;
        draft.create()
    }
}

impl SetupSource {
    /// A file of the backup with this machine's paths in it, and its mode. A backup that was unpacked by hand may
    /// have links.
    fn read(&self, name: &Path) -> io::Result<(Vec<u8>, u32)> {
        let file = self.dir.join(name);
        if fs::is_link(&file)? || disposal::link_above(&self.dir, &file).is_some() {
            return Err(fs::error(&file, ErrorKind::InvalidData, "is a link or behind one, so the backup was altered"));
        }
        let (mut content, metadata) = fs::read_with_metadata(&file, LARGEST)?;
        if name == SetupManifest::config_file()
            && let Some(lines) = lines_of_share(&content)
        {
            content.drain(lines);
        }
        Ok((self.text_map.apply_to(name, content), metadata.mode() & MODE_MASK))
    }
}

impl NewServers {
    fn add(&self, ws: Workspace) -> io::Result<()> {
        fs::create_private_dir(self.state_file.parent().unwrap_or(&self.state_file))?;
        let _lock = lock::take(&self.state_file, &ws.store.budget)?;
        let source = State::parse(&self.source).map_err(io::Error::other)?;
        let file = StateFile::read(&self.state_file)?;
        let mut state = file.parse()?;
        let present = state.units();
        for server in self.names.iter().cloned().map(Unit::Server).filter(|unit| !present.contains_key(unit)) {
            state.take_over(&server, &source);
        }
        state.save(&self.state_file).map(drop)
    }
}

struct SetupPlanner<'a> {
    ws: Workspace<'a>,
    boundaries: Boundaries<'a>,
    homes: &'a [PathBuf],
    /// The destinations so far, each with a digest of its content. A layer may lie inside a base, or inside another.
    seen: HashMap<PathBuf, u64>,
    plan: SetupPlan,
}

impl SetupPlanner<'_> {
    /// Plans the backup's config, and returns it as it would be read here.
    fn config(&mut self) -> Result<Config> {
        let ws = self.ws;
        let name = SetupManifest::config_file();
        let Some((content, _)) = self.plan.source.read(&name).optional()? else {
            return Ok(Config::empty(&ws.store.home));
        };
        if lines_of_share(&fs::read_small(&self.plan.source.dir.join(&name))?).is_some() {
            let why = "its key `share`, which no longer exists, since all of your set-up is shared";
            self.plan.exceptions.left.push((name.clone(), why));
        }
        // As a `Failure`, it would have the exit status of a fault in this machine's own config.
        let mut config = Config::parse(&name, &content, &ws.store.home)
            .map_err(|e| anyhow!("the config in it cannot be used: {e}"))?;
        let place = Config::path(&ws.resolver.env, &ws.store.home);
        let file = NewFile { path: place.clone(), runs_code: false, content: Content::Packed(name.clone()) };
        self.add(place.clone(), &name, file, &content)?;
        config.file = Some(place);
        Ok(config)
    }

    /// `mapped` is where the folder's old path leads. It counts only if the config that the user is shown names it,
    /// or if it may be a base.
    fn folder(&mut self, folder: &SetupFolder, mapped: &Path, config: &Config) -> io::Result<()> {
        let refusal = |why| fs::error(mapped, ErrorKind::InvalidInput, why);
        // Through a folder that does not exist yet, there is no telling where `..` leads.
        if resolve(mapped).components().any(|part| part == Component::ParentDir) {
            return Err(refusal("a path with `..` in it is not restored"));
        }
        let is_meant = |named: &PathBuf| resolve(named) == resolve(mapped);
        let unnamed = || refusal("no rule in the backup's config names it");
        let usual = files::usual_base(self.ws);
        let was_default = self.homes.iter().any(|home| Base::default_in(home).dir() == folder.path);
        match folder.role {
            Role::UsualBase if was_default || is_meant(&usual.dir().into()) => self.base(folder, usual),
            Role::UsualBase if files::may_be_a_base(self.ws.store, mapped)? => self.base(folder, Base::custom(mapped)),
            Role::UsualBase => {
                let why = "the set-up of this config dir, which does not exist here; log in with CLAUDE_CONFIG_DIR set to it, and restore again";
                self.plan.exceptions.left.push((mapped.into(), why));
                Ok(())
            }
            Role::RuledBase => {
                let dir = resolve(&config.bases().find(is_meant).ok_or_else(unnamed)?);
                if resolve(&self.ws.store.home).starts_with(&dir) || self.ws.store.encloses(&dir) {
                    return Err(refusal("a base cannot hold the home folder, or lie inside the store"));
                }
                self.base(folder, Base::at(&dir, &self.ws.store.home))
            }
            Role::Layer => {
                let dir = config.layers().map(|layer| layer.value).find(is_meant).ok_or_else(unnamed)?;
                if let Some(why) = self.boundaries.objection(&dir) {
                    return Err(refusal(why));
                }
                if !fs::exists(&self.plan.source.dir.join(&folder.folder))? && !fs::exists(&dir)? {
                    self.plan.empty_layers.push(dir.clone());
                }
                self.tree(folder, &dir)
            }
        }
    }

    fn base(&mut self, folder: &SetupFolder, base: Base) -> io::Result<()> {
        if self.plan.bases.iter().any(|(taken, _)| resolve(taken.dir()) == resolve(base.dir())) {
            let why = "this config dir's set-up, since another's goes to the same folder; restore again with --map to give it its own";
            self.plan.exceptions.left.push((folder.path.clone(), why));
            return Ok(());
        }
        self.tree(folder, base.dir())?;
        let servers = self.servers(&folder.folder.join(STATE), base.state_file());
        // Claude installs nothing from a list that it cannot read either.
        let present = PluginList::read(&base.dir().join(PLUGINS)).unwrap_or_default();
        let mut lacking = folder.plugins.clone().without(&present);
        lacking.marketplaces.values_mut().for_each(|address| *address = self.plan.source.text_map.apply(address));
        self.plan.bases.push((base, lacking));
        servers
    }

    fn tree(&mut self, folder: &SetupFolder, top: &Path) -> io::Result<()> {
        let source = self.plan.source.dir.join(&folder.folder);
        let mut entries = fs::walk(&source).collect::<io::Result<Vec<_>>>()?;
        entries.sort_by(|a, b| a.path().cmp(b.path()));
        for entry in entries {
            let inside = path::rebase(entry.path(), &source, Path::new("")).unwrap_or_default();
            if !entry.file_type().is_dir() && inside != Path::new(STATE) {
                let planned = self.file(&folder.folder.join(&inside), top, &inside);
                self.plan.exceptions.attempt(planned);
            }
        }
        for link in &folder.links {
            let planned = self.link(top, link);
            self.plan.exceptions.attempt(planned);
        }
        Ok(())
    }

    fn file(&mut self, name: &Path, top: &Path, inside: &Path) -> io::Result<()> {
        if !self.may_write(top, inside)? {
            return Ok(());
        }
        let (content, mode) = self.plan.source.read(name)?;
        let has_commands = inside.ends_with(SETTINGS)
            && Settings::parse(&content)
                .is_ok_and(|settings| !settings.commands().is_empty() || settings.has_key_helper());
        let runs_code = has_commands || mode & 0o111 != 0;
        let file = NewFile { path: top.join(inside), runs_code, content: Content::Packed(name.into()) };
        self.add(item(top, inside), name, file, &content)
    }

    fn link(&mut self, top: &Path, link: &SetupLink) -> io::Result<()> {
        let path = top.join(&link.path);
        if files::inner_target(link).is_none() {
            let cause = "is a link out of its folder, so the backup was altered";
            return Err(fs::error(&path, ErrorKind::InvalidData, cause));
        }
        if !fs::exists(&path)? && self.may_write(top, &link.path)? && self.seen.insert(resolve(&path), 0).is_none() {
            let content = Content::Link { top: top.into(), target: link.target.clone() };
            self.plan.files.entry(item(top, &link.path)).or_default().push(NewFile { path, runs_code: false, content });
        }
        Ok(())
    }

    /// Notes why not.
    fn may_write(&mut self, top: &Path, inside: &Path) -> io::Result<bool> {
        let to = top.join(inside);
        let objection = if !inside.iter().next().is_some_and(files::is_setup_entry) {
            Some((&*to, files::NOT_SETUP))
        } else if let Some(link) = disposal::link_above(top, &to)
            && !fs::exists(&to)?
        {
            let why = "this folder is a link here, and nothing is written through one; add the backup's files by hand";
            Some((link, why))
        } else {
            let mut parts = to.ancestors().take_while(|part| *part != top);
            parts.find_map(|part| Some((part, self.boundaries.objection(part)?)))
        };
        self.plan.exceptions.left.extend(objection.map(|(path, why)| (path.into(), why)));
        Ok(objection.is_none())
    }

    fn add(&mut self, item: PathBuf, name: &Path, file: NewFile, content: &[u8]) -> io::Result<()> {
        let to = &file.path;
        let is_same = if let Some(&first) = self.seen.get(&resolve(to)) {
            first == digest(content)
        } else if fs::exists(to)? {
            let here = fs::read_with_metadata(to, LARGEST).map(|(here, _)| keys::masked(&here).unwrap_or(here));
            here.is_ok_and(|here| here == content)
        } else {
            self.seen.insert(resolve(to), digest(content));
            if keys::was_masked(content) {
                self.plan.keyless.push(to.clone());
            }
            self.plan.files.entry(item).or_default().push(file);
            return Ok(());
        };
        if !is_same {
            self.plan.differing.entry(item).or_default().push((file.path, name.into()));
        }
        Ok(())
    }

    fn servers(&mut self, name: &Path, state_file: PathBuf) -> io::Result<()> {
        let Some((source, _)) = self.plan.source.read(name).optional()? else { return Ok(()) };
        let in_backup = State::parse(&source).map_err(|cause| fs::error(name, ErrorKind::InvalidData, cause))?.units();
        let text = StateFile::read(&state_file)?.parse()?.servers_as_text()?.into_bytes();
        let present = State::parse(&keys::masked(&text).unwrap_or(text)).map_err(io::Error::other)?.units();
        let mut names = Vec::new();
        for (unit, digest) in &in_backup {
            let Unit::Server(server) = unit else { continue };
            match present.get(unit) {
                None => names.push(server.clone()),
                Some(here) if here != digest => self.plan.differing_servers.push((server.clone(), state_file.clone())),
                Some(_) => {}
            }
        }
        if !names.is_empty() {
            if keys::was_masked(&source) {
                self.plan.keyless.push(state_file.clone());
            }
            self.plan.servers.push(NewServers { state_file, names, source });
        }
        Ok(())
    }
}

/// What a file is listed under, such as `skills/NAME`.
fn item(top: &Path, inside: &Path) -> PathBuf {
    top.iter().chain(inside.iter().take(2)).collect()
}

/// The bytes of the lines that set `share`, in a config that version 0.3.0 or an earlier one backed up.
fn lines_of_share(config: &[u8]) -> Option<Range<usize>> {
    #[derive(serde::Deserialize)]
    struct FormerKeys {
        share: toml::Spanned<Vec<String>>,
    }
    let text = str::from_utf8(fs::without_bom(config)).ok()?;
    let value = toml::from_str::<FormerKeys>(text).ok()?.share.span();
    let start = text[..value.start].rfind('\n').map_or(0, |newline| newline + 1);
    let end = text[value.end..].find('\n').map_or(text.len(), |newline| value.end + newline + 1);
    let bom = config.len() - text.len();
    Some(bom + start..bom + end)
}
