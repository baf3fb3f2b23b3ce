//! Copying an instance's history to a base. That base is its inbox too, so the copies are put on record as taken. If they
//! were not, the next launch would bring back what the user has removed since.

use std::io;
use std::path::PathBuf;

use indexmap::IndexMap;

use super::inbox::index_lines;
use crate::claude::entries::{PLANS, TASKS};
use crate::claude::state::{self, StateFile};
use crate::os::fs::Optional;
use crate::resolve::Workspace;
use crate::store::{Instance, Standing, Store, Taken};
use crate::transfer::{ConfigDir, Copy, CopyPlan, Item, Report};

pub fn apply(ws: Workspace, instance: &Instance, plan: CopyPlan) -> Report {
    let base = plan.to.clone();
    // All else is only ever taken along with its conversation.
    let is_tracked = |copy: &&Copy| {
        copy.item != Item::OtherFile || [PLANS, TASKS].iter().any(|name| copy.to.starts_with(base.dir.join(name)))
    };
    let copies: Vec<_> = plan.copies.iter().filter(is_tracked).map(|it| (it.from.clone(), it.to.clone())).collect();
    let entries = plan.project_entries.lacking.clone();
    let mut report = plan.apply(&ws.store.budget, ws.progress);
    if report.failures.is_empty() && !(copies.is_empty() && entries.is_empty()) {
        report.attempt(note_as_taken(ws.store, instance, &base, &copies, &entries));
    }
    report
}

/// This takes no lock. If a launch's record and this one cross, some files are only compared again.
fn note_as_taken(
    store: &Store,
    instance: &Instance,
    base: &ConfigDir,
    copies: &[(PathBuf, PathBuf)],
    entries: &IndexMap<String, String>,
) -> io::Result<()> {
    let mut taken = Taken::of(store, instance, &base.dir)?;
    // Only a launch, which looks at all that the base has, can turn an estimate into a record.
    if taken.is_estimate {
        return Ok(());
    }
    for (from, to) in copies {
        let found = fs_err::metadata(from).optional()?.zip(fs_err::metadata(to).optional()?);
        let Some((source, copy)) = found else { continue };
        let entry = taken.file_mut(to);
        if entry.standing != Standing::Mixed {
            entry.standing = Standing::Shared;
            entry.lines = index_lines(from, &source);
            // A later copy has more than the instance: it is a merge, or plain Claude has written to it already.
            entry.note(if copy.modified()? <= source.modified()? { &copy } else { &source });
        }
        // By the folder, a launch tells a later version of the file from one that was begun afresh.
        if let Some(folder) = to.parent().filter(|folder| taken.file(folder).is_none()) {
            taken.file_mut(folder).note(&fs_err::metadata(folder)?);
        }
    }
    let state_file = StateFile::read(&base.state_file)?;
    for (path, in_base) in state_file.parse()?.projects() {
        let Some(exported) = entries.get(&path) else { continue };
        let (exported, mut arrived) =
            (state::entry_digests(serde_json::from_str(exported)?), state::entry_digests(in_base));
        arrived.retain(|part, digest| exported.get(part) == Some(digest));
        taken.entries.entry(path).or_default().extend(arrived);
    }
    taken.save(store, instance)
}
