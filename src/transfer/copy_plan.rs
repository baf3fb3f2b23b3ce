//! The copy plan: a list of copies, as a value. `--dry-run` prints it, and every other run applies it. Each file then
//! appears whole or not at all.

use std::collections::{HashMap, HashSet};
use std::fs::Metadata;
use std::io::{self, ErrorKind, Write};
use std::ops::ControlFlow;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use parking_lot::Mutex;

use super::compare;
use super::config_dir::ConfigDir;
use super::project_entries::{self, Entries};
use super::prompts::NewPrompts;
use super::report::{Item, Report};
use super::rewrite::Rewriter;
use crate::claude::entries::PROMPTS;
use crate::claude::lock;
use crate::model::digest;
use crate::os::draft::{Draft, Replacement};
use crate::os::lines::Lines;
use crate::os::lock::LockBudget;
use crate::os::{fs, mount, workers};
use crate::progress::Progress;
use crate::store::receipts;
use crate::user_state::servers;

pub struct CopyPlan {
    pub from: ConfigDir,
    pub to: ConfigDir,
    pub project_entries: Entries,
    pub copies: Vec<Copy>,
    pub prompts: Option<NewPrompts>,
    /// Whether the source has private servers that the destination is to get.
    pub adds_servers: bool,
    /// For each file of the source, the one that holds all of it once the plan is applied.
    pub counterparts: HashMap<PathBuf, PathBuf>,
    /// The memory files that stay behind, since another project has written to them.
    pub withheld_memory: HashSet<PathBuf>,
    /// What is left behind or could not be looked at. It counts nothing as added.
    pub exceptions: Report,
    pub(super) rewriter: Rewriter,
}

pub struct Copy {
    pub item: Item,
    pub from: PathBuf,
    pub to: PathBuf,
    pub bytes: u64,
    pub content: Payload,
    /// The version at `to` that was compared and found to be behind.
    pub replaces: Option<Metadata>,
}

pub enum Payload {
    Bytes,
    /// Records whose paths are rewritten. The lines with these digests are kept from the replaced version.
    Transcript {
        own_lines: HashSet<u64>,
    },
    Link {
        target: PathBuf,
    },
    /// A memory index with the lines of both sides.
    Merged(Vec<u8>),
}

impl Copy {
    /// Counts it as made.
    fn add_to(&self, report: &mut Report) {
        report.add(self.item, 1);
        if self.replaces.is_some() || self.from.file_name() == self.to.file_name() {
            return;
        }
        if self.item == Item::Conversation {
            report.diverged.push(self.to.file_stem().unwrap_or_default().to_string_lossy().into());
        } else if compare::original_name(&self.to).is_some() {
            report.second_versions.push(self.to.clone());
        }
    }
}

impl CopyPlan {
    pub fn bytes(&self) -> u64 {
        self.copies.iter().map(|copy| copy.bytes).chain(self.prompts.as_ref().map(|prompts| prompts.bytes)).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.project_entries.lacking.is_empty()
            && self.copies.is_empty()
            && self.prompts.is_none()
            && !self.adds_servers
    }

    /// What applying it would report, if all went well.
    pub fn into_forecast(self) -> Report {
        let mut report = self.exceptions;
        report.add(Item::ProjectSetting, self.project_entries.lacking.len() + usize::from(self.adds_servers));
        report.add(Item::Prompt, self.prompts.map_or(0, |prompts| prompts.len()));
        self.copies.iter().for_each(|copy| copy.add_to(&mut report));
        report
    }

    /// Goes on past a file that fails, and stops when the destination can take no more.
    pub fn apply(mut self, budget: &LockBudget, progress: &dyn Progress) -> Report {
        let mut report = std::mem::take(&mut self.exceptions);
        if !self.project_entries.lacking.is_empty() {
            let added = report.attempt(project_entries::add(&self.project_entries, &self.to.state_file, budget));
            report.add(Item::ProjectSetting, added.unwrap_or(0));
        }
        if self.adds_servers && report.attempt(self.add_servers(budget)).is_some() {
            report.add(Item::ProjectSetting, 1);
        }
        if (self.copies.is_empty() && self.prompts.is_none()) || report.attempt(self.check_room()).is_none() {
            return report;
        }
        report.attempt(receipts::make_check_due(&self.to.dir));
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
        if let Some(free) = mount::free_space(&self.to.dir)
            && free < needed
        {
            let (needed, free) = (ByteSize(needed), ByteSize(free));
            let cause = format!("No space left for the history, which takes {needed} where {free} is free");
            return Err(fs::error(&self.to.dir, ErrorKind::StorageFull, cause));
        }
        Ok(())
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
            Payload::Merged(text) => {
                let mut draft = Replacement::of(&copy.to, copy.replaces.clone(), 0o600)?;
                draft.write_all(text)?;
                draft.finish()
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
fn write(copy: &Copy, source: &Metadata, content: impl FnOnce(&mut Draft) -> io::Result<()>) -> io::Result<()> {
    let mut draft = Replacement::of(&copy.to, copy.replaces.clone(), source.mode())?;
    content(&mut draft)?;
    draft.keep_mtime(source)?;
    draft.finish()
}

/// Counts once what several plans bring to one place, as when two instances have a conversation after `--adopt`. It
/// holds a digest of each file, prompt and project setting so far.
#[derive(Default)]
pub struct Counted(HashSet<u64>);

impl Counted {
    /// The report that `finish` makes of the plan, less what an earlier plan has brought already.
    pub fn once(&mut self, plan: CopyPlan, finish: impl FnOnce(CopyPlan) -> Report) -> Report {
        let mut repeats = Vec::new();
        let listed = self.note(&plan, &mut repeats);
        let mut report = finish(plan);
        report.attempt(listed);
        repeats.into_iter().for_each(|item| report.take_one(item));
        report
    }

    fn note(&mut self, plan: &CopyPlan, repeats: &mut Vec<Item>) -> io::Result<()> {
        let mut note = |item, file: &Path, part: &[u8]| {
            if !self.0.insert(digest(&[file.as_os_str().as_encoded_bytes(), part].concat())) {
                repeats.push(item);
            }
        };
        for copy in &plan.copies {
            note(copy.item, &copy.to, b"");
        }
        for path in plan.project_entries.lacking.keys() {
            note(Item::ProjectSetting, &plan.to.state_file, path.as_bytes());
        }
        let Some(prompts) = &plan.prompts else { return Ok(()) };
        prompts.each(&plan.rewriter, |_, line| {
            note(Item::Prompt, &plan.to.dir, line);
            Ok(())
        })
    }
}
