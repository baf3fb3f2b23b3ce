//! Proving that what is about to be deleted has a copy.
//!
//! A fresh copy plan compares each file with its counterpart. But the files to account for come from the
//! inventory, so whatever the planner overlooks counts as missing.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::claude::entries::PROMPTS;
use crate::os::fs::{self, Optional};
use crate::os::{mount, path};
use crate::store::inventory::{self, Content, Label, Via};
use crate::transfer::{ConfigDir, CopyPlan, Transfer};

/// Files and folders whose content is elsewhere too, for as long as nobody writes to them.
pub struct Verified(HashMap<PathBuf, Doomed>);

struct Doomed {
    /// The config dir, if all of one is meant.
    whole: Option<ConfigDir>,
    fingerprint: u64,
}

impl Verified {
    pub(super) fn covers(&self, path: &Path) -> io::Result<bool> {
        let Some(Doomed { whole, fingerprint: then }) = self.0.get(path) else { return Ok(false) };
        Ok(fingerprint(path, whole.as_ref())? == *then)
    }
}

/// Checks that the destination has all that the source holds of its own. `is_doomed` picks the canonical paths
/// that are to be deleted, where no copy counts.
pub fn verify(transfer: Transfer, is_doomed: impl Fn(&Path) -> bool) -> io::Result<Verified> {
    let from = transfer.from.clone();
    let fingerprint = fingerprint(&from.dir, Some(&from))?;
    let plan = transfer.plan();
    check_arrived(&plan, own_files(&from, |_| true)?, is_doomed)?;
    check_mirrors(&plan)?;
    Ok(Verified([(from.dir.clone(), Doomed { whole: Some(from), fingerprint })].into()))
}

/// As [`verify`], for some of the source's files and folders. Its prompt history is checked if it is among them,
/// but only for the prompts that the transfer selects.
pub fn verify_files(transfer: Transfer, doomed: &[PathBuf]) -> io::Result<Verified> {
    let mut verified = HashMap::new();
    let mut files = Vec::new();
    for path in doomed {
        verified.insert(path.clone(), Doomed { whole: None, fingerprint: fingerprint(path, None)? });
        if *path != transfer.from.dir.join(PROMPTS) {
            files.extend(inventory::files_at(path).collect::<io::Result<Vec<_>>>()?);
        }
    }
    let real: Vec<_> = doomed.iter().filter(|it| !it.is_symlink()).map(|it| path::resolve(it)).collect();
    check_arrived(&transfer.plan(), files, |copy| real.iter().any(|doomed| copy.starts_with(doomed)))?;
    Ok(Verified(verified))
}

/// As [`verify`], for a folder of copies, each of which has the size and mtime of its original.
pub fn verify_mirror(copies: &Path, originals: &Path) -> io::Result<Verified> {
    let fingerprint = fingerprint(copies, None)?;
    let version = |file: &Path| fs_err::metadata(file).and_then(|it| Ok((it.len(), it.modified()?))).optional();
    for copy in inventory::files_at(copies) {
        let copy = copy?;
        let original = path::rebase(&copy, copies, originals).unwrap_or_default();
        if version(&original)? != version(&copy)? || path::resolve(&original).starts_with(path::resolve(copies)) {
            return Err(missing(&copy, &format!("is not in {}", originals.display())));
        }
    }
    Ok(Verified([(copies.into(), Doomed { whole: None, fingerprint })].into()))
}

/// Adds to the plan's exceptions what [`verify`] would still miss once the plan is applied.
pub fn forecast(plan: &mut CopyPlan, is_doomed: impl Fn(&Path) -> bool) {
    let files = plan.exceptions.attempt(own_files(&plan.from, |_| true)).unwrap_or_default();
    for file in files {
        let is_named = plan.exceptions.left.iter().any(|(left, _)| file.starts_with(left));
        if !is_named && let Some(why) = why_not_kept(plan, &file, &is_doomed) {
            plan.exceptions.left.push((file, why));
        }
    }
}

fn check_arrived(plan: &CopyPlan, files: Vec<PathBuf>, is_doomed: impl Fn(&Path) -> bool) -> io::Result<()> {
    if let Some(e) = plan.exceptions.failures.first() {
        return Err(io::Error::new(e.kind(), e.to_string()));
    }
    if !plan.is_empty() {
        let lacking = plan.copies.first().map_or(&plan.from.dir, |copy| &copy.from);
        return Err(missing(lacking, &format!("has not arrived whole in {}", plan.to.dir.display())));
    }
    if let Some((left, why)) = plan.exceptions.left.iter().find(|(left, _)| files.iter().any(|it| it.starts_with(left)))
    {
        return Err(missing(left, why));
    }
    if let Some((file, why)) = files.iter().find_map(|file| Some((file, why_not_kept(plan, file, &is_doomed)?))) {
        return Err(missing(file, why));
    }
    mount::sync(&plan.to.dir).optional().map(drop)
}

/// A mirror is shared only as far as it has been brought in step, which a copied home or a damaged record prevents.
fn check_mirrors(plan: &CopyPlan) -> io::Result<()> {
    for mirror in plan.from.inventory()?.iter().filter(|entry| entry.label == Label::Shared(Via::Mirror)) {
        for file in inventory::unshared_files(mirror)? {
            let content = fs_err::read(&file)?;
            let has_it = |dir: &PathBuf| {
                path::rebase(&file, &plan.from.dir, dir)
                    .is_some_and(|it| fs_err::read(it).is_ok_and(|it| it == content))
            };
            if !plan.from.base.iter().chain([&plan.to.dir]).any(has_it) {
                return Err(missing(&file, &format!("has no copy in {}", plan.to.dir.display())));
            }
        }
    }
    Ok(())
}

fn why_not_kept(plan: &CopyPlan, file: &Path, is_doomed: impl Fn(&Path) -> bool) -> Option<&'static str> {
    match plan.counterparts.get(file) {
        Some(copy) if is_doomed(&path::resolve(copy)) => Some("its copy is only a link to what is being deleted"),
        Some(_) => None,
        None if file.metadata().is_ok_and(|metadata| metadata.len() == 0) => None,
        None => Some("it has no copy"),
    }
}

fn missing(path: &Path, why: &str) -> io::Error {
    fs::error(path, ErrorKind::InvalidInput, why)
}

fn own_files(config_dir: &ConfigDir, is_wanted: impl Fn(Content) -> bool) -> io::Result<Vec<PathBuf>> {
    let entries = config_dir.inventory()?;
    let own = entries.iter().filter(|entry| matches!(entry.label, Label::Own(content) if is_wanted(content)));
    own.flat_map(inventory::Entry::files).collect()
}

/// Changes with any write to the files. A last merge may still rewrite the state file, so that is left out.
fn fingerprint(path: &Path, whole: Option<&ConfigDir>) -> io::Result<u64> {
    let mut files = match whole {
        Some(config_dir) => own_files(config_dir, |content| content != Content::Settings)?,
        None => inventory::files_at(path).collect::<io::Result<_>>()?,
    };
    files.sort();
    let mut hasher = DefaultHasher::new();
    for file in files {
        fs::stamp_at(&file)?.hash(&mut hasher);
    }
    Ok(hasher.finish())
}
