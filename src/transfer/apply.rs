//! Making the copies of a plan. Each file appears whole or not at all.

use std::collections::HashSet;
use std::io::{self, ErrorKind, Write};
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;

use parking_lot::Mutex;

use super::copy_plan::{Copy, CopyPlan, Payload};
use super::project_entries;
use super::report::{Item, Report};
use crate::claude::entries::PROMPTS;
use crate::claude::lock;
use crate::model::digest;
use crate::os::draft::{Draft, Replacement};
use crate::os::lines::Lines;
use crate::os::lock::LockBudget;
use crate::os::{fs, mount, workers};
use crate::progress::Progress;
use crate::user_state::servers;

impl CopyPlan {
    /// Goes on past a file that fails, and stops when the destination can take no more.
    pub fn apply(mut self, budget: &LockBudget, progress: &dyn Progress) -> Report {
        let mut report = std::mem::take(&mut self.exceptions);
        if !self.project_entries.is_empty() {
            let added = report.attempt(project_entries::add(&self.project_entries, &self.to.state_file, budget));
            report.add(Item::ProjectSetting, added.unwrap_or(0));
        }
        if self.adds_servers && report.attempt(self.add_servers(budget)).is_some() {
            report.add(Item::ProjectSetting, 1);
        }
        if (self.copies.is_empty() && self.prompts.is_none()) || report.attempt(self.check_room()).is_none() {
            return report;
        }
        progress.start("copying history", self.bytes());
        let locked = Mutex::new(report);
        workers::for_each(&self.copies, |_, copy| {
            let made = self.make(copy, progress);
            let is_full = made.as_ref().is_err_and(fs::is_out_of_room);
            let mut report = locked.lock();
            if report.attempt(made).is_some() {
                copy.add_to(&mut report);
            }
            if is_full { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let mut report = locked.into_inner();
        if let Some(prompts) = &self.prompts
            && report.attempt(prompts.add_to(&self.to.dir.join(PROMPTS), &self.rewriter, budget)).is_some()
        {
            report.add(Item::Prompt, prompts.len());
        }
        progress.finish();
        report
    }

    fn add_servers(&self, budget: &LockBudget) -> io::Result<()> {
        let Some((from, to)) = self.from.private_servers.as_ref().zip(self.to.private_servers.as_ref()) else {
            return Ok(());
        };
        let _lock = lock::take(to, budget)?;
        servers::add_servers(from, to)
    }

    /// A copy that filled the disk would leave Claude no room to work.
    fn check_room(&self) -> io::Result<()> {
        let needed = self.bytes() + self.bytes() / 20 + 4096 * self.copies.len() as u64;
        match mount::free_space(&self.to.dir).filter(|&free| free < needed) {
            None => Ok(()),
            Some(free) => {
                let needed = bytesize::ByteSize(needed);
                let free = bytesize::ByteSize(free);
                let cause = format!("No space left for the history, which takes {needed} where {free} is free");
                Err(fs::error(&self.to.dir, ErrorKind::StorageFull, cause))
            }
        }
    }

    fn make(&self, copy: &Copy, progress: &dyn Progress) -> io::Result<()> {
        fs::create_private_dir(copy.to.parent().unwrap_or(&copy.to))?;
        match &copy.content {
            Payload::Link { target } => {
                // Claude leaves an empty `memory/` wherever it has run.
                _ = fs::remove_empty_dir(&copy.to);
                fs::symlink(target, &copy.to)
            }
            Payload::Bytes => {
                let (mut source, metadata) = fs::open(&copy.from)?;
                write(copy, &metadata, |draft| io::copy(&mut source, draft).map(|bytes| progress.advance(bytes)))
            }
            Payload::Transcript { own_lines } => {
                let mut lines = Lines::open(&copy.from)?;
                write(copy, &lines.metadata.clone(), |draft| {
                    keep_own_lines(copy, own_lines, draft)?;
                    while let Some(line) = lines.read()? {
                        self.rewriter.record(line).write_to(draft)?;
                        progress.advance(line.len() as u64);
                    }
                    Ok(())
                })
            }
        }
    }
}

/// The destination's own lines, such as a title, go first, where later ones override them.
fn keep_own_lines(copy: &Copy, own_lines: &HashSet<u64>, draft: &mut Draft) -> io::Result<()> {
    if own_lines.is_empty() {
        return Ok(());
    }
    let mut old = Lines::open(&copy.to)?;
    while let Some(line) = old.read()? {
        if own_lines.contains(&digest(line)) {
            draft.write_all(line)?;
        }
    }
    Ok(())
}

/// Writes a file with the mode and mtime of its source.
fn write(
    copy: &Copy,
    source: &std::fs::Metadata,
    content: impl FnOnce(&mut Draft) -> io::Result<()>,
) -> io::Result<()> {
    let mut draft = Replacement::of(&copy.to, copy.replaces.clone(), source.mode())?;
    content(&mut draft)?;
    draft.keep_mtime(source)?;
    draft.finish()
}
