//! `--keep-history`: telling Claude, in the base's settings, how long to keep conversations.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::catalog::Sweep;
use crate::claude::entries::SETTINGS;
use crate::claude::policy::ManagedPolicy;
use crate::claude::settings::{SWEEP_KEY, Settings, SettingsFile};
use crate::claude::{Base, settings_text};
use crate::failure::Failure;
use crate::os::draft::Replacement;
use crate::os::fs::{self, Optional};
use crate::os::path::resolve;
use crate::resolve::{Target, Workspace, account};

pub const TEN_YEARS: u64 = 3650;

pub struct Kept {
    pub file: PathBuf,
    pub days: u64,
    /// What the file said before, if it had the key.
    pub earlier_days: Option<u64>,
    /// How many conversations the sweep will soon take, if the period has become shorter.
    pub threatened: usize,
    /// The files that beat the base's and say something else, with who wrote each and what it says.
    pub overrides: BTreeMap<PathBuf, (Overrider, Option<u64>)>,
    /// The other bases in use, whose settings lack the key.
    pub other_bases: Vec<PathBuf>,
}

#[derive(Clone, Copy)]
pub enum Overrider {
    Organisation,
    Project,
}

/// Without `wanted`, the period becomes ten years unless it is longer already.
pub fn run(ws: Workspace, target: &Target, wanted: Option<u64>) -> Result<Kept> {
    let base = target.base();
    let file = base.dir().join(SETTINGS);
    let earlier = Settings::read(&file)?;
    let earlier_days = earlier.sweep_days();
    let days = wanted.unwrap_or(earlier_days.unwrap_or(0).max(TEN_YEARS));
    if earlier_days != Some(days) {
        let by_hand = format!("put \"{SWEEP_KEY}\": {days} in that file, or in whatever generates it");
        write_days(&file, days).map_err(|e| Failure::general(e).hint(by_hand))?;
    }

    let sweep = Sweep::of(base);
    let threatened = if sweep.after < earlier.sweep_after() { count_threatened(ws, target, &sweep)? } else { 0 };

    let mut overrides = BTreeMap::new();
    for (overrider, SettingsFile { path, settings }) in stronger_files(ws, target)? {
        if settings.sweep_days() != Some(days) && resolve(&path) != resolve(&file) {
            overrides.insert(path, (overrider, settings.sweep_days()));
        }
    }
    let default = Base::default_in(&ws.store.home).dir().to_owned();
    let lacks_key = |dir: &PathBuf| Settings::read(&dir.join(SETTINGS)).is_ok_and(|it| it.sweep_days().is_none());
    let mut other_bases: Vec<_> = ws.resolver.config.bases().chain([default]).filter(|dir| dir.is_dir()).collect();
    other_bases.retain(lacks_key);
    other_bases.sort();
    other_bases.dedup();
    Ok(Kept { file, days, earlier_days, threatened, overrides, other_bases })
}

/// In the base, and in those of its instances that go by its settings.
fn count_threatened(ws: Workspace, target: &Target, sweep: &Sweep) -> io::Result<usize> {
    let mut instances = ws.store.instances()?;
    instances.retain(|it| it.record.key.has_same_base(&target.key) && !it.record.rules.isolates(SETTINGS));
    instances.retain(|it| Sweep::set_by_project(&it.root, &it.record.rules.layers).is_none());
    let dirs = instances.iter().map(|instance| &*instance.dir).chain([target.base().dir()]);
    let transcripts = dirs.flat_map(|dir| sweep.threatened_in(dir, ws.store.now));
    Ok(transcripts.filter_map(|it| it.id().map(String::from)).collect::<HashSet<_>>().len())
}

fn write_days(named: &Path, days: u64) -> io::Result<()> {
    let file = &resolve(named);
    if named.is_symlink() && !file.parent().is_some_and(Path::is_dir) {
        return Err(fs::error(named, ErrorKind::NotFound, "is a link into a folder that is not there"));
    }
    let (bytes, metadata) = fs::read_with_metadata(file, fs::SMALL).optional()?.unzip();
    // A rename would get past the file's own mode.
    if metadata.as_ref().is_some_and(|it| it.permissions().readonly()) {
        return Err(fs::error(file, ErrorKind::PermissionDenied, "is read-only, and stays as it is"));
    }
    let text = settings_text::with_number(&bytes.unwrap_or_default(), SWEEP_KEY, days)
        .ok_or_else(|| fs::error(file, ErrorKind::InvalidData, "not a valid JSON object"))?;
    fs::create_private_dir(file.parent().unwrap_or(file))?;
    let mut draft = Replacement::of(file, metadata, 0o600)?;
    draft.write_all(text.as_bytes())?;
    draft.finish()
}

/// The policy of each login, and the settings of each project on the target's base, as far as they have the key.
fn stronger_files(ws: Workspace, target: &Target) -> io::Result<Vec<(Overrider, SettingsFile)>> {
    let accounts = account::all(ws.resolver, ws.store)?.into_iter().map(|account| account.dir);
    let logins = accounts.chain([target.base().dir().into()]);
    let policies = logins.filter_map(|dir| ManagedPolicy::read(&[&dir]).setting(SWEEP_KEY).cloned());

    let layers: Vec<_> = target.project.settings.layers().map(|layer| layer.value).collect();
    let here = Sweep::set_by_project(&target.project.natural_root, &layers);
    let mut instances = ws.store.instances()?;
    instances.retain(|instance| instance.record.key.has_same_base(&target.key));
    let projects = instances.iter().filter_map(|it| Sweep::set_by_project(&it.root, &it.record.rules.layers));

    let policies = policies.map(|file| (Overrider::Organisation, file));
    Ok(policies.chain(projects.chain(here).map(|file| (Overrider::Project, file))).collect())
}
