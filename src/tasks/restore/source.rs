//! What `--restore` was given, as a list of pieces: a backup, a copied store, or a config dir.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::catalog::Survey;
use crate::claude::Base;
use crate::claude::entries::{PROJECTS, PROMPTS, STATE};
use crate::model::Rename;
use crate::os::path::{rebase, resolve};
use crate::ownership::{homes, lookup};
use crate::resolve::{Owner, Share, Workspace};
use crate::store::{Store, Which};
use crate::tasks::backup;
use crate::tasks::tally::Tally;
use crate::transfer::archive::{Manifest, Part};
use crate::transfer::{ConfigDir, CopyPlan, PathMap, Selection, Transfer};

/// History of one project, from one place.
pub struct Piece {
    pub part: Part,
    /// Where the project is on this machine, or will be.
    pub root: PathBuf,
    pub from: ConfigDir,
    pub map: PathMap,
    /// Where `from` has other projects' history too.
    share: Option<Share>,
}

impl Piece {
    fn of_part(ws: Workspace, part: Part, dir: PathBuf, given: &[Rename]) -> Self {
        let mut renames = renames(ws, &part.home, given);
        let root = resolve(&PathMap::new(renames.clone()).apply(&part.root));
        renames.extend((root != part.root).then(|| Rename { from: part.root.clone(), to: root.clone() }));
        Self { from: part.at(dir), part, root, map: PathMap::new(renames), share: None }
    }

    pub fn plan(&self, ws: Workspace, to: ConfigDir) -> CopyPlan {
        let owner = self.share.as_ref().map(|share| Owner::of_share(ws.resolver, share));
        let selection = owner.as_ref().map_or(Selection::AllHistory, Selection::HistoryOf);
        Transfer { from: self.from.clone(), to, selection, map: self.map.clone() }.plan()
    }
}

/// The user's renames, and the old home to this one. An old path may be given as if in this home.
fn renames(ws: Workspace, old_home: &Path, given: &[Rename]) -> Vec<Rename> {
    let home = resolve(&ws.store.home);
    let in_old_home = |it: &Rename| Some(Rename { from: rebase(&it.from, &home, old_home)?, to: it.to.clone() });
    let mut all: Vec<_> = given.iter().cloned().chain(given.iter().filter_map(in_old_home)).collect();
    if old_home != home && old_home.parent().is_some() {
        // Where the new home lies inside the old one, what is there already must not move again.
        all.extend(home.starts_with(old_home).then(|| Rename { from: home.clone(), to: home.clone() }));
        all.push(Rename { from: old_home.into(), to: home });
    }
    all
}

pub fn pieces(ws: Workspace, dir: &Path, given: &[Rename], tally: &mut Tally) -> Result<Vec<Piece>> {
    if let Some(Manifest { parts, .. }) = Manifest::read(dir)? {
        let piece = |part: Part| {
            let dir = dir.join(&part.folder);
            Piece::of_part(ws, part, dir, given)
        };
        return Ok(parts.into_iter().map(piece).collect());
    }
    let stores =
        [dir.into(), dir.join(Store::DEFAULT_NAME)].map(|dir| Store::new(Some(dir), &ws.store.home, ws.store.now));
    let store = stores.iter().find(|store| store.instances_dir().is_dir());
    let is_config_dir = dir.join(PROJECTS).is_dir() || dir.join(PROMPTS).is_file();
    ensure!(store.is_some() || is_config_dir, "it is neither a backup, a store nor a config dir");

    let mut pieces = Vec::new();
    for (store, dir) in
        store.into_iter().flat_map(|store| store.current_dirs().into_iter().flatten().map(move |dir| (store, dir)))
    {
        let Ok(instance) = lookup::salvage(ws, &dir).map_err(|e| tally.fail(e)) else { continue };
        let mut part = backup::part_of_instance(store, &instance);
        // A store that was copied by itself was most likely in the usual place.
        if !part.known_as.starts_with(&part.home)
            && !instance.record.home().is_some_and(|home| store.dir.starts_with(home))
        {
            part.known_as = Store::new(None, &part.home, store.now).instance_dir(instance.id);
        }
        pieces.push(Piece::of_part(ws, part, dir, given));
    }
    if is_config_dir {
        let more = of_config_dir(ws, dir, given, &pieces, tally);
        pieces.extend(more);
    }
    Ok(pieces)
}

fn of_config_dir(ws: Workspace, dir: &Path, given: &[Rename], others: &[Piece], tally: &mut Tally) -> Vec<Piece> {
    let is_default = dir.ends_with(".claude") && !dir.join(STATE).exists();
    let base = if is_default { Base::Default(dir.into()) } else { Base::Custom(dir.into()) };
    let mut survey = Survey::of(dir, &base.state_file());
    let home = resolve(&ws.store.home);
    let recorded = others.iter().map(|piece| &*piece.part.home).filter(|old| *old != home);
    let old_home = homes::guess(recorded.chain(dir.parent().filter(|_| is_default)), &survey.paths).unwrap_or(home);
    let known_as = if dir.starts_with(&old_home) { dir.into() } else { Base::default_in(&old_home).dir().to_owned() };
    let (from, map) =
        (ConfigDir { known_as, has_links: false, ..ConfigDir::base(&base) }, renames(ws, &old_home, given));
    let map = PathMap::new(map);

    let roots: Vec<_> = others.iter().map(|piece| piece.root.clone()).collect();
    let shares = survey.split(ws.resolver, |path| map.apply(path), &roots);
    tally.rest.left.extend(survey.unclaimed_memory().map(|memory| (memory, "there is no telling whose it is")));
    tally.rest.failures.append(&mut survey.errors);
    let piece = |share: Share| {
        let which = Which::usual(Base::default_in(&old_home), PathBuf::new());
        let part = backup::part_of_base(&share, which, old_home.clone(), from.known_as.clone());
        Piece { root: part.root.clone(), part, from: from.clone(), map: map.clone(), share: Some(share) }
    };
    shares.into_iter().map(piece).collect()
}
