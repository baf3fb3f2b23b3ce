//! What `--restore` was given, as a list of pieces: a backup, a copied store, or a config dir.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::catalog;
use crate::catalog::salvage::{Salvaged, salvage};
use crate::claude::entries::{INSTRUCTIONS, PROJECTS, PROMPTS, SETTINGS, STATE};
use crate::claude::{Base, folder};
use crate::commands::backup::mixed_history::{self, MixedHistory};
use crate::commands::backup::parts;
use crate::commands::setup::SetupPlan;
use crate::commands::tally::Tally;
use crate::model::Rename;
use crate::os::draft::DraftFolder;
use crate::os::fs;
use crate::os::path::{self, rebase, resolve};
use crate::ownership::Sighting;
use crate::resolve::{Owner, PathMap, Project, ProjectHistory, Workspace, foreign_path};
use crate::store::migrate::FormerRules;
use crate::store::{InstanceKey, LastSeen, Store};
use crate::transfer::archive::{self, BackupPart, Manifest};
use crate::transfer::{self, ConfigDir, CopyPlan, Selection, Transfer};
use crate::user_state::servers;

/// What `--restore` was given, as a folder on disk.
pub struct RestoreSource {
    /// The path that the user gave, or `stdin`.
    name: PathBuf,
    dir: PathBuf,
    /// A copied store or config dir has none.
    manifest: Option<Manifest>,
    _unpacked: Option<DraftFolder>,
}

impl RestoreSource {
    pub fn at(ws: Workspace, path: &Path) -> Result<Self> {
        if fs::is_dir(path).with_context(|| failure(path))? {
            return Self::new(path, resolve(path), None);
        }
        let (file, metadata) = fs::open(path).with_context(|| failure(path))?;
        ws.progress.as_one("unpacking", metadata.len(), |_| Self::unpack(ws, path, ws.progress.reading(file)))
    }

    pub fn unpack(ws: Workspace, name: &Path, content: impl Read) -> Result<Self> {
        let unpacked = archive::unpack(content, &ws.store.dir).with_context(|| failure(name))?;
        Self::new(name, unpacked.path().into(), Some(unpacked))
    }

    fn new(name: &Path, dir: PathBuf, unpacked: Option<DraftFolder>) -> Result<Self> {
        let (dir, manifest) = match Manifest::find(&dir).with_context(|| failure(name))? {
            Some((dir, manifest)) => (dir, Some(manifest)),
            None => (dir, None),
        };
        Ok(Self { name: name.into(), dir, manifest, _unpacked: unpacked })
    }

    pub fn has_setup(&self) -> bool {
        self.manifest.as_ref().is_some_and(|manifest| manifest.setup.is_some())
    }

    /// `None` if it holds no set-up.
    pub fn plan_setup(&self, ws: Workspace, given: &[Rename]) -> Result<Option<SetupPlan>> {
        let Some(setup) = self.manifest.as_ref().and_then(|manifest| manifest.setup.as_ref()) else { return Ok(None) };
        let renames = setup.homes.iter().flat_map(|home| renames(ws, home, given)).collect();
        SetupPlan::new(ws, &self.dir, setup, renames).map(Some)
    }

    /// `given` are the renames from `--map`.
    pub fn pieces(&self, ws: Workspace, given: &[Rename], tally: &mut Tally) -> Result<Vec<Piece>> {
        let dir = self.dir.as_path();
        if let Some(Manifest { parts, .. }) = &self.manifest {
            return Ok(parts
                .iter()
                .map(|part| Piece::of_part(ws, part.clone(), dir.join(&part.folder), given))
                .collect());
        }
        let stores =
            [dir.into(), dir.join(Store::DEFAULT_NAME)].map(|dir| Store::new(Some(dir), &ws.store.home, ws.store.now));
        let mut store = None;
        for candidate in stores.iter().rev() {
            if fs::is_dir(&candidate.instances_dir())? {
                store = Some(candidate);
            }
        }
        let is_config_dir = fs::is_dir(&dir.join(PROJECTS))? || fs::is_file(&dir.join(PROMPTS))?;
        ensure!(
            store.is_some() || is_config_dir,
            "it is not a whole backup, nor a copy of ~/.claude or of claudebox's store"
        );

        let mut pieces = store.map_or(Ok(Vec::new()), |store| of_store(ws, store, given, tally))?;
        if is_config_dir {
            let more = of_config_dir(ws, dir, given, &pieces, tally);
            pieces.extend(more);
            let is_our_base = resolve(dir) == resolve(Base::default_in(&ws.store.home).dir());
            if !is_our_base && [SETTINGS, INSTRUCTIONS].iter().any(|name| dir.join(name).exists()) {
                tally.rest.left.push((dir.into(), "its settings, instructions and other set-up; copy those by hand"));
            }
        }
        let sweep_days = parts::sweep_days(dir)?;
        pieces.iter_mut().for_each(|piece| piece.part.sweep_days = sweep_days);
        Ok(pieces)
    }

    /// The start of any error message about this source.
    pub fn failure(&self) -> String {
        failure(&self.name)
    }
}

fn failure(name: &Path) -> String {
    format!("nothing was restored from {}", name.display())
}

/// History of one project, from one place.
pub struct Piece {
    pub part: BackupPart,
    /// Where the project is on this machine, or will be.
    pub root: PathBuf,
    /// How that project is known again.
    pub seen: LastSeen,
    pub from: ConfigDir,
    pub map: PathMap,
    /// This project's share, where `from` has other projects' history too.
    history: Option<ProjectHistory>,
}

impl Piece {
    fn of_part(ws: Workspace, mut part: BackupPart, dir: PathBuf, given: &[Rename]) -> Self {
        part.given.extend(part.rules.take().into_iter().flat_map(FormerRules::into_settings));
        let moved = PathMap::new(part.moves.clone());
        let old_root = moved.apply(&part.root);
        let mut renames = renames(ws, &part.home, given);
        let root = resolve(&folder::as_on_disk(&PathMap::new(renames.clone()).apply(&old_root)));
        if root != old_root {
            renames.push(Rename { from: old_root.clone(), to: root.clone() });
        }
        let map = moved.then(PathMap::new(renames));
        let seen = match &part.seen {
            // On the machine that it came from, the very folder can be known again.
            Some(seen) if root == old_root && seen.host.is_this() && seen.home == ws.store.home => seen.clone(),
            seen => {
                let goes_by_path = seen.as_ref().is_some_and(|seen| seen.goes_by_path);
                LastSeen { lineage: part.lineage.clone(), goes_by_path, ..unseen(ws, &root) }
            }
        };
        let seen = LastSeen { is_waiting: true, ..seen };
        Self { from: part.at(dir), part, root, seen, map, history: None }
    }

    pub fn sighting(&self) -> Sighting<'_> {
        Sighting::at(&self.root, &self.seen)
    }

    /// Its working directories that are not absolute here, as they were recorded.
    fn foreign_paths(&self) -> impl Iterator<Item = &PathBuf> {
        let in_history = self.history.iter().flat_map(ProjectHistory::cwds);
        self.part.moves.iter().map(|moved| &moved.from).chain(in_history).filter(|path| path.is_relative())
    }

    /// Whether the project was at or under this stand-in, before any `--map`.
    pub fn was_under(&self, dir: &Path) -> bool {
        self.foreign_paths().chain([&self.part.root]).any(|path| foreign_path::stand_in(path).starts_with(dir))
    }

    /// The path from Windows, or the relative one, that no `--map` has placed.
    pub fn unplaced_path(&self) -> Option<&PathBuf> {
        self.foreign_paths().find(|path| foreign_path::stand_in(path) == self.root)
    }

    /// Where its base would be on this machine, unless that was `~/.claude`.
    pub fn custom_base(&self) -> Option<PathBuf> {
        if let Base::Custom(dir) = &self.part.key.base { Some(self.map.apply(dir)) } else { None }
    }

    pub fn has_own_files(&self) -> bool {
        self.history.is_none()
    }

    pub fn plan(&self, ws: Workspace, to: ConfigDir) -> CopyPlan {
        let owner = self.history.as_ref().map(|history| Owner::of_history(ws.resolver, history));
        let selection = owner.as_ref().map_or(Selection::AllOwn, Selection::HistoryOf);
        Transfer { from: self.from.clone(), to, selection, map: self.map.clone() }.plan()
    }
}

/// The record of a project that has never been seen on this machine.
fn unseen(ws: Workspace, root: &Path) -> LastSeen {
    LastSeen { is_waiting: true, volume: None, ..Project::absent(root, &ws.resolver.config).seen(&ws.store.home, None) }
}

/// The user's renames, and the old home to this one. An old path may be given as if in this home.
fn renames(ws: Workspace, old_home: &Path, given: &[Rename]) -> Vec<Rename> {
    let home = resolve(&ws.store.home);
    let in_old_home = |it: &Rename| Some(Rename { from: rebase(&it.from, &home, old_home)?, to: it.to.clone() });
    let mut all: Vec<_> = given.iter().cloned().chain(given.iter().filter_map(in_old_home)).collect();
    if old_home != home && old_home.parent().is_some() {
        // Where the new home lies inside the old one, what is there already must not move again.
        if home.starts_with(old_home) {
            all.push(Rename { from: home.clone(), to: home.clone() });
        }
        all.push(Rename { from: old_home.into(), to: home });
    }
    all
}

fn of_store(ws: Workspace, store: &Store, given: &[Rename], tally: &mut Tally) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    for dir in store.current_dirs()? {
        let Ok(Salvaged { instance, damage }) = salvage(ws.store, ws.resolver, &dir).map_err(|e| tally.fail(e)) else {
            continue;
        };
        tally.damaged.extend(damage);
        let mut part = parts::of_instance(store, &instance);
        // A store that was copied by itself was most likely in the usual place.
        if !part.known_as.starts_with(&part.home)
            && !instance.record.home().is_some_and(|home| store.dir.starts_with(home))
        {
            part.known_as = Store::new(None, &part.home, store.now).instance_dir(instance.id);
        }
        let mut piece = Piece::of_part(ws, part, dir, given);
        piece.from.private_servers = Some(servers::private_file(&instance));
        pieces.push(piece);
    }
    for account in fs::entries(&store.accounts_dir())? {
        if fs::is_dir(&account.join(PROJECTS))? {
            let more = of_config_dir(ws, &account, given, &pieces, tally);
            pieces.extend(more);
        }
    }
    Ok(pieces)
}

fn of_config_dir(ws: Workspace, dir: &Path, given: &[Rename], others: &[Piece], tally: &mut Tally) -> Vec<Piece> {
    let is_default = dir.ends_with(".claude") && !dir.join(STATE).exists();
    let base = if is_default { Base::Default(dir.into()) } else { Base::Custom(dir.into()) };
    let mixed = MixedHistory::read(dir, &base.state_file(), &mut tally.rest);
    let contents = &mixed.contents;
    let home = resolve(&ws.store.home);
    let parent = if is_default { dir.parent() } else { None };
    let recorded = others.iter().map(|piece| &*piece.part.home).filter(|old| *old != home);
    let old_home = guess_home(recorded.chain(parent), &contents.paths).unwrap_or(home);
    let known_as = if dir.starts_with(&old_home) { dir.into() } else { Base::default_in(&old_home).dir().to_owned() };
    let mut whole = ConfigDir { known_as, has_links: false, ..ConfigDir::base(&base) };
    let usual = others.iter().filter(|piece| piece.history.is_none() && piece.part.key.name.is_none());
    whole.withheld = tally.rest.attempt(filed_elsewhere(dir, usual.map(|piece| &*piece.from.dir))).unwrap_or_default();
    let to_stand_ins = PathMap::new(mixed_history::moves_to_stand_ins(&contents.paths));
    let map = to_stand_ins.then(PathMap::new(renames(ws, &old_home, given))).onto_disk(contents.paths.iter());

    let roots: Vec<_> = others.iter().map(|piece| piece.root.clone()).collect();
    let histories = contents.split(ws.resolver, |path| map.apply(path), &roots);
    mixed.name_unclaimed(&mut tally.rest);
    let piece = |history: ProjectHistory| {
        let from = mixed.source_for(history.cwds(), &whole);
        let key = InstanceKey::usual(Base::default_in(&old_home), PathBuf::new());
        // This machine's config says nothing of what the project had there.
        let part =
            BackupPart { given: Vec::new(), ..parts::of_project(&history.project, key, &old_home, &from.known_as) };
        // A store that came with it knows more of the project than its path.
        let known = others.iter().filter(|other| other.root == part.root).max_by_key(|other| other.part.last_launched);
        let seen =
            known.map_or_else(|| LastSeen { goes_by_path: true, ..unseen(ws, &part.root) }, |it| it.seen.clone());
        Piece { root: part.root.clone(), seen, part, from, map: map.clone(), history: Some(history) }
    };
    histories.into_iter().map(piece).collect()
}

/// The originals in a copied base that these instances, copied with it, have whole in another folder.
fn filed_elsewhere<'d>(base: &Path, instances: impl Iterator<Item = &'d Path>) -> io::Result<Vec<PathBuf>> {
    let mut held = HashMap::new();
    for dir in instances {
        held.extend(catalog::folders_by_conversation(dir)?);
    }
    let mut found = Vec::new();
    for original in catalog::conversations_in(base) {
        let original = original?;
        if let Some(folder) =
            original.id().and_then(|id| held.get(id)).filter(|it| !it.ends_with(original.folder_name()))
            && transfer::has_every_turn(&folder.join(path::name(&original.file)), &original.file)?
        {
            found.push(original.file);
        }
    }
    Ok(found)
}

/// The home folder in which a copied config dir's `paths` were written: the first candidate that holds one of them, or
/// else the usual home that holds most.
fn guess_home<'a>(mut candidates: impl Iterator<Item = &'a Path>, paths: &'a BTreeSet<PathBuf>) -> Option<PathBuf> {
    let held_by = |home: &Path| paths.iter().filter(|path| path.starts_with(home)).count();
    let usual: BTreeSet<_> = paths.iter().filter_map(|path| path.ancestors().find(|dir| is_usual_home(dir))).collect();
    let likeliest = || usual.iter().copied().max_by_key(|home| held_by(home));
    candidates.find(|home| held_by(home) > 0).or_else(likeliest).map(Into::into)
}

/// Whether Linux or macOS would put a home folder there.
fn is_usual_home(dir: &Path) -> bool {
    dir == "/root" || dir.parent().is_some_and(|parent| ["/home", "/Users", "/var/home"].iter().any(|it| parent == *it))
}
