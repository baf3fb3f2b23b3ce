//! Working out a copy plan. Nothing here writes.

use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::compare::{self, Clash, Placement};
use super::copy_plan::{Content, Copy, CopyPlan};
use super::report::{Item, Report};
use super::rewrite::Rewriter;
use super::select::{Selected, SelectedTranscript, Selection, Transfer};
use super::{project_entries, prompts};
use crate::claude::entries::{Kind, PASTES, PER_CONVERSATION, PLANS, PROJECTS, PROMPTS};
use crate::claude::records;
use crate::os::fs::{self, Optional};
use crate::os::{draft, path};
use crate::sharing::{links, rule_links};

impl Transfer<'_> {
    pub fn plan(mut self) -> CopyPlan {
        let mut exceptions = Report::default();
        let entries = project_entries::lacking(&self);
        // A state file that is torn now will be whole again soon.
        exceptions.is_worth_retrying = entries.is_err();
        let (project_entries, keys) = exceptions.attempt(entries).unwrap_or_default();
        let wants_history = !matches!(self.selection, Selection::Settings(_));
        let selected = if wants_history { self.select(&keys, &mut exceptions) } else { Selected::default() };

        let Self { from, to, selection, map } = self;
        let rewriter = Rewriter::new(map, &from.known_as, &to.known_as);
        let (copies, covered) = (Vec::new(), Vec::new());
        let plan = CopyPlan { from, to, project_entries, copies, prompts: None, covered, exceptions, rewriter };
        let mut planner = Planner { plan, selection, handled: HashSet::new(), sources: HashMap::new() };
        if wants_history {
            planner.history(&selected);
        }
        planner.plan
    }
}

struct Planner<'a> {
    plan: CopyPlan,
    selection: Selection<'a>,
    /// The files and folders of the source that have been dealt with.
    handled: HashSet<PathBuf>,
    /// The source of each planned destination.
    sources: HashMap<PathBuf, PathBuf>,
}

impl Planner<'_> {
    fn history(&mut self, selected: &Selected) {
        for transcript in &selected.transcripts {
            self.attempt(|planner| planner.conversation(transcript));
        }
        for (from, to) in &selected.memories {
            self.plan.covered.extend((from != to).then(|| from.clone()));
            self.tree(from, to, Item::MemoryFile, Clash::KeepBoth);
        }
        if !matches!(self.selection, Selection::Conversation(..)) {
            self.attempt(Self::prompts);
        }
        match self.selection.owner() {
            Some(_) => self.attempt(|planner| planner.plans_of(&selected.transcripts)),
            None => self.attempt(Self::leftovers),
        }
    }

    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> io::Result<()>) {
        let done = step(self);
        self.plan.exceptions.attempt(done);
    }

    /// A transcript, with all that Claude keeps under its id.
    fn conversation(&mut self, selected: &SelectedTranscript) -> io::Result<()> {
        let SelectedTranscript { transcript, folder, original_id } = selected;
        let from = &transcript.file;
        self.handled.insert(from.clone());
        let to = folder.join(from.file_name().unwrap_or_default());
        if to == *from || (transcript.bytes == 0 && from.is_file()) {
            return Ok(());
        }
        self.plan.covered.push(from.clone());
        let Some(id) = transcript.id() else { return self.transcript(from, to, None, Item::OtherFile).map(drop) };
        let original = original_id.as_ref().filter(|id| records::is_conversation_id(id));
        let to =
            self.transcript(from, to, original.map(|id| folder.join(format!("{id}.jsonl"))), Item::Conversation)?;

        // The folder beside a transcript holds its subagents' transcripts, and large tool results.
        self.plan.covered.push(from.with_extension(""));
        self.tree(&from.with_extension(""), &to.with_extension(""), Item::OtherFile, Clash::LaterWins);
        for entry in PER_CONVERSATION {
            let from = self.plan.from.dir.join(entry).join(id);
            let to = self.plan.to.dir.join(entry).join(to.file_stem().unwrap_or_default());
            self.tree(&from, &to, Item::OtherFile, Clash::LaterWins);
        }
        Ok(())
    }

    /// Returns where the transcript will be, which is under a new name if both sides went on.
    fn transcript(&mut self, from: &Path, to: PathBuf, original: Option<PathBuf>, item: Item) -> io::Result<PathBuf> {
        let (to, placement) = compare::place_transcript(from, to, original, &self.plan.rewriter)?;
        let (replaces, own_lines) = match placement {
            Placement::Known => return Ok(to),
            Placement::New => (None, HashSet::new()),
            Placement::Replaces(replaced) => (Some(replaced.metadata), replaced.own_lines),
        };
        let (bytes, content) = (fs::open(from)?.1.len(), Content::Transcript { own_lines });
        self.push(Copy { item, from: from.into(), to: to.clone(), bytes, content, replaces }).map(|()| to)
    }

    /// A file, a link or a whole folder, if it exists.
    fn tree(&mut self, from: &Path, to: &Path, item: Item, clash: Clash) {
        if from == to || from.symlink_metadata().is_err() || self.handled.contains(from) {
            return;
        }
        // A link at the top is the user's way to keep the folder elsewhere. It stays a link unless
        // the destination has something else there, or the link leads into the instance that is left.
        let target =
            (from.is_symlink() && self.copies_links()).then(|| self.plan.rewriter.map.apply(&path::resolve(from)));
        let leads_inside =
            |target: &PathBuf| self.plan.from.instance_of.is_some() && target.starts_with(&self.plan.from.dir);
        match target.filter(|target| !leads_inside(target)) {
            Some(target)
                if fs::entries(to).is_ok_and(|inside| inside.is_empty()) && !to.is_symlink() && !to.is_file() =>
            {
                self.attempt(|planner| planner.link(from, to, target, item));
            }
            Some(target) if path::resolve(to) == target => {}
            _ => {
                for entry in fs::walk(from) {
                    self.attempt(|planner| planner.tree_entry(&entry?, from, to, item, clash));
                }
            }
        }
        self.handled.insert(from.into());
    }

    fn tree_entry(
        &mut self,
        entry: &walkdir::DirEntry,
        from: &Path,
        to: &Path,
        item: Item,
        clash: Clash,
    ) -> io::Result<()> {
        let (source, to) = (entry.path(), path::rebase(entry.path(), from, to).unwrap_or_default());
        let kind = if entry.depth() == 0 { fs_err::metadata(source) } else { fs_err::symlink_metadata(source) };
        let Some(kind) = kind.optional()? else { return Ok(()) };
        let is_handled = source.ancestors().take(entry.depth()).any(|part| self.handled.contains(part));
        if kind.is_dir() || is_handled || draft::is_draft(source) || rule_links::is_ours(source) {
            Ok(())
        } else if kind.is_symlink() && self.copies_links() {
            let target = self.plan.rewriter.map.apply(&fs_err::read_link(source)?);
            if to.symlink_metadata().is_ok() { Ok(()) } else { self.link(source, &to, target, item) }
        } else if !kind.is_file() {
            self.plan.exceptions.left.push((source.into(), "not a regular file"));
            Ok(())
        } else if records::is_transcript(source)
            && source.starts_with(self.plan.from.dir.join(PROJECTS))
            && item == Item::OtherFile
        {
            self.transcript(source, to, None, item).map(drop)
        } else {
            let Some((to, replaces)) = compare::place_file(source, &to, clash, &self.plan.from.label)? else {
                return Ok(());
            };
            self.push(Copy { item, from: source.into(), to, bytes: kind.len(), content: Content::Bytes, replaces })
        }
    }

    fn copies_links(&self) -> bool {
        self.plan.from.has_links && self.plan.to.has_links
    }

    fn link(&mut self, from: &Path, to: &Path, target: PathBuf, item: Item) -> io::Result<()> {
        self.push(Copy {
            item,
            from: from.into(),
            to: to.into(),
            bytes: 0,
            content: Content::Link { target },
            replaces: None,
        })
    }

    fn push(&mut self, copy: Copy) -> io::Result<()> {
        match self.sources.insert(copy.to.clone(), copy.from.clone()) {
            None => self.plan.copies.push(copy),
            Some(other) if other == copy.from => {}
            // The next run finds the first one in place, and compares with it.
            Some(_) => {
                return Err(fs::error(
                    &copy.from,
                    ErrorKind::ResourceBusy,
                    "another file goes to the same place first",
                ));
            }
        }
        Ok(())
    }

    fn prompts(&mut self) -> io::Result<()> {
        let (from, to) = (self.plan.from.dir.clone(), self.plan.to.dir.clone());
        let (new, pastes) =
            prompts::lacking(&from.join(PROMPTS), &to.join(PROMPTS), self.selection.owner(), &self.plan.rewriter)?;
        self.plan.prompts = new;
        for name in pastes.iter().filter(|name| !name.contains('/')) {
            self.tree(&from.join(PASTES).join(name), &to.join(PASTES).join(name), Item::OtherFile, Clash::LaterWins);
        }
        Ok(())
    }

    /// The plans that these conversations name by a slug in their records.
    fn plans_of(&mut self, transcripts: &[SelectedTranscript]) -> io::Result<()> {
        let plans = fs::entries(&self.plan.from.dir.join(PLANS))?;
        if plans.is_empty() {
            return Ok(());
        }
        // A transcript that cannot be read has been reported already.
        let slugs = crate::os::workers::map(transcripts, |selected| records::plan_slugs(&selected.transcript.file));
        let slugs: HashSet<_> = slugs.into_iter().flatten().flatten().collect();
        for plan in plans.iter().filter(|plan| slugs.contains(records::plan_slug_of(plan))) {
            self.tree(plan, &self.plan.to.dir.join(PLANS).join(path::name(plan)), Item::OtherFile, Clash::KeepBoth);
        }
        Ok(())
    }

    /// What an instance holds beyond its conversations. History always comes along. The rest does in
    /// a move, and is otherwise named.
    fn leftovers(&mut self) -> io::Result<()> {
        let takes_everything = matches!(self.selection, Selection::Everything);
        for from in fs::entries(&self.plan.from.dir)? {
            let name = from.file_name().unwrap_or_default();
            let to = self.plan.to.dir.join(name);
            match links::kind(name) {
                // The last two are copies of the base's, and are brought up to date separately.
                Kind::Private | Kind::Policy | Kind::AgentMemory if !self.is_own_agent_memory(name) => {}
                Kind::History if name == PROMPTS => {}
                Kind::History if name == PROJECTS => {
                    for folder in fs::entries(&from)? {
                        let to = to.join(self.plan.rewriter.map.folder(path::name(&folder)));
                        self.tree(&folder, &to, Item::OtherFile, Clash::LaterWins);
                    }
                }
                Kind::History if name == PLANS => self.tree(&from, &to, Item::OtherFile, Clash::KeepBoth),
                Kind::History => self.tree(&from, &to, Item::OtherFile, Clash::LaterWins),
                Kind::Runtime if takes_everything => self.tree(&from, &to, Item::OtherFile, Clash::LaterWins),
                Kind::Runtime => {}
                _ if from == to || self.is_link_to_base(&from) => {}
                _ if !takes_everything => {
                    let is_empty =
                        from.is_dir() && fs::entries(&from)?.iter().all(|inside| rule_links::is_ours(inside));
                    self.plan.exceptions.left.extend((!is_empty).then_some((from, "not part of any conversation")));
                }
                // Writing through a link would hand this project's own files to every other.
                _ if to.is_symlink() && !from.is_symlink() => {
                    let to = compare::second_name(&to, &self.plan.from.label, 1);
                    self.tree(&from, &to, Item::OtherFile, Clash::KeepBoth);
                }
                _ => self.tree(&from, &to, Item::OtherFile, Clash::KeepBoth),
            }
        }
        Ok(())
    }

    fn is_own_agent_memory(&self, name: &std::ffi::OsStr) -> bool {
        links::kind(name) == Kind::AgentMemory && self.plan.from.isolates_agent_memory
    }

    fn is_link_to_base(&self, entry: &Path) -> bool {
        let base =
            self.plan.from.instance_of.as_ref().map(|(_, base)| base.join(entry.file_name().unwrap_or_default()));
        entry.is_symlink() && (!entry.exists() || base.is_some_and(|base| path::resolve(&base) == path::resolve(entry)))
    }
}
