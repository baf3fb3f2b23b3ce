//! The prompt history behind the up-arrow: the union of both sides, in time order.

use std::collections::{BTreeSet, HashSet};
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use super::Run;
use super::files::Clash;
use super::placement::digest;
use super::rewrite::Edited;
use crate::claude::FileLock;
use crate::claude::entries::{PASTES, PROMPTS};
use crate::claude::records::{self, LONGEST_LINE, Lines, Prompt};
use crate::os::draft::Draft;
use crate::os::fs::{self, Optional};

/// A line without its line end, and its time.
type Timed = (f64, Vec<u8>);

impl Run<'_> {
    pub(super) fn copy_prompts(&mut self) -> io::Result<()> {
        let (from, to) = (&self.transfer.from.dir, &self.transfer.to.dir);
        self.handled.insert(from.join(PROMPTS));
        let (mut prompts, pastes) = self.read_prompts(&from.join(PROMPTS))?;
        for name in pastes.iter().filter(|name| !name.contains('/')) {
            let (from, to) = (from.join(PASTES).join(name), to.join(PASTES).join(name));
            self.report.other_files += self.copy_tree(&from, &to, Clash::LaterWins)?;
        }
        if prompts.is_empty() {
            return Ok(());
        }

        let file = to.join(PROMPTS);
        let lock = || fs::create_private_dir(to).and_then(|()| FileLock::take(&file, &self.transfer.cx.patience));
        let _lock = (!self.transfer.dry_run).then(lock).transpose()?;
        let mut present = HashSet::new();
        each_line(&file, |line| Ok(_ = present.insert(digest(line))))?;
        prompts.retain(|(_, line)| present.insert(digest(line)));
        prompts.sort_by(|a, b| a.0.total_cmp(&b.0));
        if !prompts.is_empty() && !self.transfer.dry_run {
            interleave(&file, &prompts)?;
        }
        self.report.prompts += prompts.len();
        Ok(())
    }

    /// The lines to carry, and the files of the paste cache that they need.
    fn read_prompts(&mut self, file: &Path) -> io::Result<(Vec<Timed>, BTreeSet<String>)> {
        let (mut prompts, mut pastes, mut time) = (Vec::new(), BTreeSet::new(), 0.0);
        let mut is_garbage = None;
        each_line(file, |line| {
            let prompt = records::parse::<Prompt>(line);
            is_garbage = Some(is_garbage.unwrap_or(true) && prompt.is_none());
            let project = prompt.as_ref().and_then(|prompt| records::string(prompt.project));
            if self.transfer.owner().is_some_and(|owner| !project.is_some_and(|cwd| owner.owns(Path::new(&cwd)))) {
                return Ok(());
            }
            let (mut edited, mut copy) = (Edited::new(line), Vec::new());
            if let Some(prompt) = prompt {
                edited.edit(prompt.project, |text| self.rewriter.path(text));
                pastes.extend(prompt.paste_files());
                time = prompt.timestamp;
            }
            edited.write_to(&mut copy)?;
            prompts.push((time, copy));
            Ok(())
        })?;
        if is_garbage == Some(true) && prompts.is_empty() {
            self.report.left.push((file.into(), "no line of it is a prompt"));
        }
        Ok((prompts, pastes))
    }
}

fn interleave(file: &Path, additions: &[Timed]) -> io::Result<()> {
    let (mut draft, mut additions) = (Draft::revise(file)?, additions.iter().peekable());
    let mut write = |line: &[u8]| draft.write_all(line).and_then(|()| draft.write_all(b"\n"));
    each_line(file, |line| {
        let time = records::parse::<Prompt>(line).map_or(f64::MIN, |prompt| prompt.timestamp);
        while let Some((_, earlier)) = additions.next_if(|addition| addition.0 < time) {
            write(earlier)?;
        }
        write(line)
    })?;
    additions.try_for_each(|(_, line)| write(line))?;
    draft.replace().map(drop)
}

fn each_line(file: &Path, mut visit: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let Some(mut lines) = Lines::open(file).optional()? else { return Ok(()) };
    while let Some(line) = lines.read()? {
        if line.len() >= LONGEST_LINE {
            return Err(fs::error(file, ErrorKind::InvalidData, format!("a line is over {} MiB", LONGEST_LINE >> 20)));
        }
        visit(line.strip_suffix(b"\n").unwrap_or(line))?;
    }
    Ok(())
}
