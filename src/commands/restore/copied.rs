//! The pieces of a store or a config dir that was copied by hand, and so has no manifest.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::piece::{Piece, renames, unseen};
use crate::catalog;
use crate::catalog::salvage::{Salvaged, salvage};
use crate::claude::Base;
use crate::claude::entries::{INSTRUCTIONS, PROJECTS, PROMPTS, SETTINGS, STATE};
use crate::commands::backup::parts;
use crate::commands::mixed_history::MixedHistory;
use crate::commands::tally::Tally;
use crate::model::Rename;
use crate::os::fs;
use crate::os::path::{self, resolve};
use crate::resolve::{PathMap, ProjectHistory, Workspace};
use crate::store::{InstanceKey, LastSeen, Store};
use crate::transfer::archive::BackupPart;
use crate::transfer::{self, ConfigDir};
use crate::user_state::servers;

/// `given` are the renames from `--map`.
pub fn pieces(ws: Workspace, dir: &Path, given: &[Rename], tally: &mut Tally) -> Result<Vec<Piece>> {
    let store_at = |dir: PathBuf| Store::new(Some(dir), &ws.store.home, ws.store.now);
    let mut store = store_at(dir.into());
    if !fs::is_dir(&store.instances_dir())? {
        store = store_at(dir.join(Store::DEFAULT_NAME));
    }
    let has_store = fs::is_dir(&store.instances_dir())?;
    let is_config_dir = fs::is_dir(&dir.join(PROJECTS))? || fs::is_file(&dir.join(PROMPTS))?;
    ensure!(has_store || is_config_dir, "it is not a whole backup, nor a copy of ~/.claude or of claudebox's store");

    let mut pieces = if has_store { of_store(ws, &store, given, tally)? } else { Vec::new() };
    if is_config_dir {
        pieces.extend(of_config_dir(ws, dir, given, &pieces, tally)?);
        let is_our_base = resolve(dir) == resolve(Base::default_in(&ws.store.home).dir());
        if !is_our_base && (fs::exists(&dir.join(SETTINGS))? || fs::exists(&dir.join(INSTRUCTIONS))?) {
            tally.rest.left.push((dir.into(), "its settings, instructions and other set-up; copy those by hand"));
        }
    }
    let sweep_days = parts::sweep_days(dir)?;
    pieces.iter_mut().for_each(|piece| piece.part.sweep_days = sweep_days);
    Ok(pieces)
}

fn of_store(ws: Workspace, store: &Store, given: &[Rename], tally: &mut Tally) -> Result<Vec<Piece>> {
    let mut pieces = Vec::new();
    for dir in store.current_dirs()? {
        let Salvaged { instance, damage } = match salvage(ws.store, ws.resolver, &dir) {
            Ok(salvaged) => salvaged,
            Err(e) => {
                tally.fail(e);
                continue;
            }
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
            pieces.extend(of_config_dir(ws, &account, given, &pieces, tally)?);
        }
    }
    Ok(pieces)
}

fn of_config_dir(
    ws: Workspace,
    dir: &Path,
    given: &[Rename],
    others: &[Piece],
    tally: &mut Tally,
) -> Result<Vec<Piece>> {
    let is_default = dir.ends_with(".claude") && !fs::exists(&dir.join(STATE))?;
    let base = if is_default { Base::Default(dir.into()) } else { Base::Custom(dir.into()) };
    let mixed = MixedHistory::read(dir, &base.state_file(), &mut tally.rest);
    let home = resolve(&ws.store.home);
    let parent = if is_default { dir.parent() } else { None };
    let recorded = others.iter().map(|piece| &*piece.part.home).filter(|old| *old != home);
    let old_home = guess_home(recorded.chain(parent), &mixed.paths).unwrap_or(home);
    let known_as = if dir.starts_with(&old_home) { dir.into() } else { Base::default_in(&old_home).dir().to_owned() };
    let mut whole = ConfigDir { known_as, has_links: false, ..ConfigDir::base(&base) };
    let usual = others.iter().filter(|piece| piece.history.is_none() && piece.part.key.name.is_none());
    whole.withheld = tally.rest.attempt(filed_elsewhere(dir, usual.map(|piece| &*piece.from.dir))).unwrap_or_default();
    let to_stand_ins = PathMap::new(parts::moves_to_stand_ins(&mixed.paths));
    let map = to_stand_ins.then(PathMap::new(renames(ws, &old_home, given))).onto_disk(mixed.paths.iter());

    let histories = mixed.split(ws.resolver, |path| map.apply(path), others.iter().map(|piece| piece.root.clone()))?;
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
    Ok(histories.into_iter().map(piece).collect())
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
