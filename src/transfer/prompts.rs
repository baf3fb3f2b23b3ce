//! The prompt history behind the up-arrow: the union of both sides, in time order. The files can be
//! huge, so only a digest or an offset of each line is held in memory.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::rewrite::{Edited, Rewriter};
use crate::claude::entries::{PASTES, PROMPTS};
use crate::claude::lock;
use crate::claude::records::{self, Prompt};
use crate::model::{FolderId, digest};
use crate::os::draft::Draft;
use crate::os::fs::{self, Optional};
use crate::os::lines::{LONGEST_LINE, Lines};
use crate::os::lock::LockBudget;
use crate::store::Taken;

/// The lines of one prompt history that another lacks.
pub struct NewPrompts {
    source: PathBuf,
    /// The source's inode. Claude only appends to it, so the offsets hold for as long as this does.
    inode: u64,
    /// Each line's time and offset, earliest first.
    lines: Vec<(i64, u64)>,
    pub bytes: u64,
}

/// Where the lines of a prompt history begin, by the working directory that each names.
#[derive(Default)]
pub struct PromptIndex {
    inode: u64,
    offsets: HashMap<PathBuf, Vec<u64>>,
    /// Whether any line names none.
    pub has_other_lines: bool,
}

/// Where some lines of a prompt history begin, in order.
pub struct PromptOffsets {
    inode: u64,
    offsets: Vec<u64>,
}

impl PromptIndex {
    pub fn of(file: &Path) -> io::Result<Self> {
        let Some(mut lines) = Lines::open(file).optional()? else { return Ok(Self::default()) };
        let mut index = Self { inode: inode(&lines), ..Self::default() };
        loop {
            let offset = lines.position();
            let Some(line) = next_line(&mut lines, file)? else { return Ok(index) };
            match records::parse::<Prompt>(line).and_then(|prompt| prompt.cwd()) {
                Some(cwd) if !cwd.as_os_str().is_empty() => index.offsets.entry(cwd).or_default().push(offset),
                _ => index.has_other_lines |= !line.trim_ascii().is_empty(),
            }
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.offsets.keys()
    }

    pub fn offsets_for(&self, paths: &[PathBuf]) -> PromptOffsets {
        let mut offsets: Vec<_> = paths.iter().filter_map(|path| self.offsets.get(path)).flatten().copied().collect();
        offsets.sort_unstable();
        PromptOffsets { inode: self.inode, offsets }
    }
}

/// The new lines, and the files of the paste cache that the wanted prompts need. No line is read that is not `among`
/// those given, or that has been taken before. `is_wanted` gets `None` for a line that is no prompt.
pub fn lacking(
    from: &Path,
    among: Option<&PromptOffsets>,
    taken: &Taken,
    to: &Path,
    is_wanted: impl Fn(Option<&Prompt>) -> bool,
    rewriter: &Rewriter,
) -> io::Result<(Option<NewPrompts>, BTreeSet<String>)> {
    if among.is_some_and(|among| among.offsets.is_empty()) {
        return Ok(Default::default());
    }
    let Some(mut source) = Lines::open(from).optional()? else { return Ok(Default::default()) };
    if among.is_some_and(|among| among.inode != inode(&source)) {
        return Err(replaced(from));
    }
    // In a file that has been rewritten since, only its time tells whether a prompt is new.
    let mut taken_until = None;
    match taken.state_of(from) {
        Some((size, ..))
            if taken.prompts_file == Some(FolderId::of(&source.metadata)) && size <= source.metadata.len() =>
        {
            source.seek(size);
        }
        None if !taken.is_estimate => {}
        Some(_) | None => taken_until = taken.time,
    }
    let mut present = None;

    let mut new = NewPrompts { source: from.into(), inode: inode(&source), lines: Vec::new(), bytes: 0 };
    let mut pastes = BTreeSet::new();
    let mut time = 0;
    let mut is_readable = source.metadata.len() == 0 || source.position() > 0;
    let mut listed = among.map(|among| among.offsets.iter().copied());
    while let Some(offset) = listed.as_mut().map_or(Some(source.position()), Iterator::next) {
        if offset != source.position() {
            source.seek(offset);
        }
        let Some(line) = next_line(&mut source, from)? else { break };
        let prompt = records::parse::<Prompt>(line);
        is_readable |= prompt.is_some();
        if prompt.as_ref().is_some_and(|it| Some(it.time()) <= taken_until) || !is_wanted(prompt.as_ref()) {
            continue;
        }
        if let Some(prompt) = &prompt {
            pastes.extend(prompt.paste_files());
            time = prompt.timestamp as i64;
        }
        let present = match &mut present {
            Some(known) => known,
            None => present.insert(sorted_digests(to)?),
        };
        if present.is_empty() || present.binary_search(&digest(&rewritten(line, prompt, rewriter))).is_err() {
            new.lines.push((time, offset));
            new.bytes += line.len() as u64 + 1;
        }
    }
    if !is_readable && new.lines.is_empty() {
        return Err(fs::error(from, ErrorKind::InvalidData, "no line of it is a prompt"));
    }
    new.lines.sort_unstable();
    Ok((if new.lines.is_empty() { None } else { Some(new) }, pastes))
}

fn sorted_digests(file: &Path) -> io::Result<Vec<u64>> {
    let mut digests = Vec::new();
    each_line(file, |line| {
        digests.push(digest(line));
        Ok(())
    })?;
    digests.sort_unstable();
    Ok(digests)
}

fn replaced(file: &Path) -> io::Error {
    fs::error(file, ErrorKind::ResourceBusy, "was replaced while it was being copied")
}

/// The files of a config dir's paste cache that these prompts need, and no other does.
pub fn pastes_of_only(config_dir: &Path, is_meant: impl Fn(&Prompt) -> bool) -> io::Result<Vec<PathBuf>> {
    let mut theirs = BTreeSet::new();
    let mut others = BTreeSet::new();
    each_line(&config_dir.join(PROMPTS), |line| {
        if let Some(prompt) = records::parse::<Prompt>(line) {
            let names = if is_meant(&prompt) { &mut theirs } else { &mut others };
            names.extend(prompt.paste_files());
        }
        Ok(())
    })?;
    let names = theirs.difference(&others).filter(|name| !name.contains('/'));
    Ok(names.map(|name| config_dir.join(PASTES).join(name)).collect())
}

impl NewPrompts {
    pub fn len(&self) -> usize {
        self.lines.len()
    }

    /// Calls `visit` with each line's time and its new text, in order.
    pub fn each(&self, rewriter: &Rewriter, mut visit: impl FnMut(i64, &[u8]) -> io::Result<()>) -> io::Result<()> {
        let mut source = Lines::open(&self.source)?;
        if inode(&source) != self.inode {
            return Err(replaced(&self.source));
        }
        for &(time, offset) in &self.lines {
            source.seek(offset);
            let Some(line) = next_line(&mut source, &self.source)? else { continue };
            visit(time, &rewritten(line, records::parse(line), rewriter))?;
        }
        Ok(())
    }

    /// Rewrites `file` under Claude's lock, with the new lines among its own.
    #[expect(clippy::disallowed_methods, reason = "every line of the file stays")]
    pub fn add_to(&self, file: &Path, rewriter: &Rewriter, budget: &LockBudget) -> io::Result<()> {
        fs::create_private_dir(file.parent().unwrap_or(file))?;
        let _lock = lock::take(file, budget)?;
        let mut draft = Draft::revise(file)?;
        let mut own = Lines::open(file).optional()?;
        let mut copy_own_until = |draft: &mut Draft, time: i64| {
            while let Some(own) = &mut own
                && let offset = own.position()
                && let Some(line) = next_line(own, file)?
            {
                if records::parse::<Prompt>(line).is_some_and(|prompt| prompt.timestamp as i64 > time) {
                    own.seek(offset);
                    break;
                }
                write_line(draft, line)?;
            }
            Ok(())
        };
        self.each(rewriter, |time, line| copy_own_until(&mut draft, time).and_then(|()| write_line(&mut draft, line)))?;
        copy_own_until(&mut draft, i64::MAX)?;
        draft.replace().map(drop)
    }
}

fn rewritten<'l>(line: &'l [u8], prompt: Option<Prompt<'l>>, rewriter: &Rewriter) -> Cow<'l, [u8]> {
    let mut edited = Edited::new(line);
    prompt.iter().for_each(|prompt| edited.edit(prompt.project, |text| rewriter.path(text)));
    edited.into_bytes()
}

pub fn write_line(output: &mut impl Write, line: &[u8]) -> io::Result<()> {
    output.write_all(line).and_then(|()| output.write_all(b"\n"))
}

/// Calls `visit` with each line of a prompt history that may be missing, less its newline.
pub fn each_line(file: &Path, mut visit: impl FnMut(&[u8]) -> io::Result<()>) -> io::Result<()> {
    let Some(mut lines) = Lines::open(file).optional()? else { return Ok(()) };
    while let Some(line) = next_line(&mut lines, file)? {
        visit(line)?;
    }
    Ok(())
}

fn next_line<'l>(lines: &'l mut Lines, file: &Path) -> io::Result<Option<&'l [u8]>> {
    let Some(line) = lines.read()? else { return Ok(None) };
    if line.len() >= LONGEST_LINE {
        return Err(fs::error(file, ErrorKind::InvalidData, format!("a line is over {} MiB", LONGEST_LINE >> 20)));
    }
    Ok(Some(line.strip_suffix(b"\n").unwrap_or(line)))
}

fn inode(lines: &Lines) -> u64 {
    std::os::unix::fs::MetadataExt::ino(&lines.metadata)
}

/// Gives prompts another project, under Claude's lock. `new_path` returns `None` for those that keep theirs.
#[expect(clippy::disallowed_methods, reason = "every prompt of the file stays")]
pub fn refile(file: &Path, budget: &LockBudget, new_path: impl Fn(&Prompt) -> Option<PathBuf>) -> io::Result<()> {
    let _lock = lock::take(file, budget)?;
    let mut draft = Draft::revise(file)?;
    let mut refiled = HashSet::new();
    each_line(file, |line| {
        let moved = records::parse::<Prompt>(line).and_then(|prompt| Some((new_path(&prompt)?, prompt.project)));
        let Some((path, project)) = moved else { return write_line(&mut draft, line) };
        let mut edited = Edited::new(line);
        edited.edit(project, |_| Some(path.to_string_lossy().into()));
        let line = edited.into_bytes();
        // Two copies of a conversation may each have brought the prompt, under different paths.
        if refiled.insert(digest(&line)) { write_line(&mut draft, &line) } else { Ok(()) }
    })?;
    if refiled.is_empty() { Ok(()) } else { draft.replace().map(drop) }
}
