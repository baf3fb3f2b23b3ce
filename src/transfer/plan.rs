//! Working out a copy plan. Nothing here writes.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::compare::{self, Clash, Placement};
use super::copy_plan::{Copy, CopyPlan, Payload};
use super::report::{Item, Report};
use super::rewrite::Rewriter;
use super::select::{Selected, SelectedTranscript, Selection, Transfer};
use super::{history_index, memory_index, project_entries, prompts};
use crate::catalog::Transcript;
use crate::claude::entries::{MEMORY, PASTES, PER_CONVERSATION, PLANS, PROJECTS, PROMPTS};
use crate::claude::records::{self, Prompt};
use crate::os::fs::{self, Optional};
use crate::os::{draft, path, workers};
use crate::store::inventory::{self, Content, Entry, Label};
use crate::store::{TakenFile, receipts};
use crate::user_state::servers;

impl Transfer<'_> {
    pub fn plan(mut self) -> CopyPlan {
        let mut exceptions = Report::default();
        let entries = project_entries::compare(&self, &mut exceptions);
        // A state file that is torn now will be whole again soon. A base's is looked at again once it has changed.
        exceptions.is_worth_retrying = entries.is_err() && self.from.root.is_some();
        let project_entries = exceptions.attempt(entries).unwrap_or_default();
        let wants_history = !matches!(self.selection, Selection::Settings(_));
        let selected =
            if wants_history { self.select(&project_entries.paths, &mut exceptions) } else { Selected::default() };

        let Self { from, to, selection, map } = self;
        let rewriter = Rewriter::new(map, &from.known_as, &to.known_as);
        let handled = from.withheld.iter().chain(&selected.withheld).chain(&from.taken.unchanged).cloned().collect();
        let plan = CopyPlan {
            from,
            to,
            project_entries,
            copies: Vec::new(),
            prompts: None,
            adds_servers: false,
            counterparts: HashMap::new(),
            withheld_memory: selected.withheld.iter().cloned().collect(),
            exceptions,
            rewriter,
        };
        let mut planner = Planner { plan, selection, handled, sources: HashMap::new() };
        if wants_history {
            planner.history(&selected);
        }
        planner.plan
    }
}

/// Where the transcript will be, which is under a new name if both sides went on. `None` if there is nothing to copy.
fn place_selected(selected: &SelectedTranscript, rewriter: &Rewriter) -> io::Result<Option<(PathBuf, Placement)>> {
    let SelectedTranscript { transcript, folder, original_id } = selected;
    let from = &transcript.file;
    let to = folder.join(from.file_name().unwrap_or_default());
    if to == *from || (transcript.bytes == 0 && from.is_file()) {
        return Ok(None);
    }
    let original = original_id.as_ref().filter(|id| records::is_conversation_id(id));
    compare::place_transcript(from, to, original.map(|id| folder.join(format!("{id}.jsonl"))), rewriter).map(Some)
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
        // Each comparison may read two whole transcripts.
        let placements = workers::map(&selected.transcripts, |it| place_selected(it, &self.plan.rewriter));
        for (SelectedTranscript { transcript, .. }, placed) in selected.transcripts.iter().zip(placements) {
            self.handled.insert(transcript.file.clone());
            if let Some((to, placement)) = self.plan.exceptions.attempt(placed).flatten() {
                self.attempt(|planner| planner.conversation(transcript, &to, placement));
            }
        }
        for (from, to) in &selected.folders {
            let item = if from.ends_with(MEMORY) { Item::MemoryFile } else { Item::OtherFile };
            if self.selection.owner().is_some()
                && from.is_symlink()
                && selected.withheld.iter().any(|it| it.starts_with(from))
            {
                continue;
            }
            self.tree(from, to, item, Clash::KeepBoth);
        }
        for list in self.plan.from.task_lists.clone() {
            let to = path::rebase(&list, &self.plan.from.dir, &self.plan.to.dir).unwrap_or_default();
            self.tree(&list, &to, Item::OtherFile, Clash::KeepBoth);
        }
        if self.plan.from.dir != self.plan.to.dir {
            self.attempt(|planner| planner.prompts(&selected.transcripts));
        }
        match self.selection {
            Selection::AllHistory | Selection::AllOwn => self.attempt(Self::other_entries),
            _ if self.plan.from.dir == self.plan.to.dir => {}
            _ => self.attempt(|planner| planner.plans_of(&selected.transcripts)),
        }
    }

    fn attempt(&mut self, step: impl FnOnce(&mut Self) -> io::Result<()>) {
        let done = step(self);
        self.plan.exceptions.attempt(done);
    }

    /// A transcript, with all that Claude keeps under its id.
    fn conversation(&mut self, transcript: &Transcript, to: &Path, placement: Placement) -> io::Result<()> {
        let from = &transcript.file;
        let Some(id) = transcript.id() else { return self.transcript(from, to, placement, Item::OtherFile) };
        self.transcript(from, to, placement, Item::Conversation)?;

        // The folder beside a transcript holds its subagents' transcripts, and large tool results.
        self.tree(&from.with_extension(""), &to.with_extension(""), Item::OtherFile, Clash::LaterWins);
        for entry in PER_CONVERSATION {
            let from = self.plan.from.dir.join(entry).join(id);
            let to = self.plan.to.dir.join(entry).join(to.file_stem().unwrap_or_default());
            self.tree(&from, &to, Item::OtherFile, Clash::LaterWins);
        }
        Ok(())
    }

    fn transcript(&mut self, from: &Path, to: &Path, placement: Placement, item: Item) -> io::Result<()> {
        self.place(from, to, placement, item, |own_lines| Payload::Transcript { own_lines })
    }

    fn place(
        &mut self,
        from: &Path,
        to: &Path,
        placement: Placement,
        item: Item,
        payload: impl FnOnce(HashSet<u64>) -> Payload,
    ) -> io::Result<()> {
        self.plan.counterparts.insert(from.into(), to.into());
        let (replaces, own_lines) = match placement {
            Placement::Known => return Ok(()),
            Placement::New => (None, HashSet::new()),
            Placement::Replaces(replaced) => (Some(replaced.metadata), replaced.own_lines),
        };
        let bytes = fs::open(from)?.1.len();
        self.push(Copy { item, from: from.into(), to: to.into(), bytes, content: payload(own_lines), replaces })
    }

    /// A file, a link or a whole folder, if it exists.
    fn tree(&mut self, from: &Path, to: &Path, item: Item, clash: Clash) {
        if from == to || self.handled.contains(from) {
            return;
        }
        let Some(top) = self.plan.exceptions.attempt(fs_err::symlink_metadata(from).optional()).flatten() else {
            return;
        };
        // A link at the top is the user's way to keep the folder elsewhere. It stays a link unless
        // the destination has something else there, or the link leads into the instance that is left.
        let is_link_to_copy = top.is_symlink() && self.copies_links();
        let target = if is_link_to_copy { Some(self.plan.rewriter.map.apply(&path::resolve(from))) } else { None };
        let leads_inside = |target: &PathBuf| self.plan.from.base.is_some() && target.starts_with(&self.plan.from.dir);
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
        let source = entry.path();
        let to = path::rebase(source, from, to).unwrap_or_default();
        let kind = if entry.depth() == 0 { fs_err::metadata(source) } else { fs_err::symlink_metadata(source) };
        let Some(kind) = kind.optional()? else { return Ok(()) };
        let is_handled = source.ancestors().take(entry.depth()).any(|part| self.handled.contains(part));
        if kind.is_dir() || is_handled || draft::is_draft(source) || inventory::is_rule_link(source) {
            Ok(())
        } else if kind.is_symlink() && self.copies_links() {
            let target = self.plan.rewriter.map.apply(&fs_err::read_link(source)?);
            if fs::exists(&to)? { Ok(()) } else { self.link(source, &to, target, item) }
        } else if !kind.is_file() {
            self.plan.exceptions.left.push((source.into(), "not a regular file"));
            Ok(())
        } else if records::is_transcript(source)
            && source.starts_with(self.plan.from.dir.join(PROJECTS))
            && item == Item::OtherFile
        {
            let (to, placement) = compare::place_transcript(source, to, None, &self.plan.rewriter)?;
            self.transcript(source, &to, placement, item)
        } else if memory_index::is_index(source) {
            self.memory_index(source, &to, item)
        } else {
            self.file(source, &to, item, clash)
        }
    }

    /// What was last taken of a file, whichever side is the inbox.
    fn last_taken(&self, from: &Path, to: &Path) -> Option<&TakenFile> {
        self.plan.from.taken.file(from).or_else(|| self.plan.to.taken.file(to))
    }

    fn file(&mut self, from: &Path, to: &Path, item: Item, clash: Clash) -> io::Result<()> {
        let common = self.last_taken(from, to).map(|it| it.state);
        let (to, placement) = compare::place_file(from, to, clash, common, &self.plan.from.label, &self.sources)?;
        self.place(from, &to, placement, item, |_| Payload::Bytes)
    }

    fn memory_index(&mut self, from: &Path, to: &Path, item: Item) -> io::Result<()> {
        let taken = self.last_taken(from, to);
        let ancestor = taken.and_then(|it| it.lines.as_deref());
        // After a rename, the indexes of both paths come to one place.
        if self.sources.contains_key(to)
            && let Some(at) = self.plan.copies.iter().rposition(|copy| copy.to == to)
        {
            let earlier = match &self.plan.copies[at] {
                Copy { content: Payload::Merged(text), .. } => text.clone(),
                copy => memory_index::read(&copy.from)?,
            };
            self.plan.copies[at].content =
                Payload::Merged(memory_index::merge(&earlier, &memory_index::read(from)?, ancestor));
            self.plan.counterparts.insert(from.into(), to.into());
            return Ok(());
        }
        let existing = fs_err::metadata(to).optional()?;
        let own = match &existing {
            Some(it) if taken.is_none_or(|taken| taken.state != inventory::size_and_time(it)) => {
                memory_index::read(to)?
            }
            None if ancestor.is_some() && self.plan.from.taken.file(from).is_some() => Vec::new(),
            // With no lines of the destination's own to keep or to leave out, it is a file like any other.
            Some(_) | None => return self.file(from, to, item, Clash::KeepBoth),
        };
        let merged = memory_index::merge(&own, &memory_index::read(from)?, ancestor);
        let placement = match existing {
            _ if merged == own => Placement::Known,
            Some(metadata) => Placement::replacing(metadata),
            None => Placement::New,
        };
        self.place(from, to, placement, item, |_| Payload::Merged(merged))
    }

    fn copies_links(&self) -> bool {
        self.plan.from.has_links && self.plan.to.has_links
    }

    fn link(&mut self, from: &Path, to: &Path, target: PathBuf, item: Item) -> io::Result<()> {
        let content = Payload::Link { target };
        self.push(Copy { item, from: from.into(), to: to.into(), bytes: 0, content, replaces: None })
    }

    fn push(&mut self, copy: Copy) -> io::Result<()> {
        match self.sources.insert(copy.to.clone(), copy.from.clone()) {
            None => self.plan.copies.push(copy),
            Some(other) if other == copy.from => {}
            // The next run finds the other file in place, and compares with it.
            Some(_) => {
                let cause = "another file goes to the same place first";
                return Err(fs::error(&copy.from, ErrorKind::ResourceBusy, cause));
            }
        }
        Ok(())
    }

    fn prompts(&mut self, transcripts: &[SelectedTranscript]) -> io::Result<()> {
        let from = self.plan.from.dir.clone();
        let to = self.plan.to.dir.clone();
        let ids: HashSet<_> = transcripts.iter().filter_map(|selected| selected.transcript.id()).collect();
        let withheld: HashSet<_> =
            self.plan.from.withheld.iter().filter_map(|it| records::conversation_id(it)).collect();
        let is_wanted = |prompt: Option<&Prompt>| {
            let id = prompt.and_then(Prompt::conversation);
            let is_among = |all: &HashSet<&str>| id.as_deref().is_some_and(|id| all.contains(id));
            match self.selection {
                Selection::Only(picked) => is_among(&ids) || id.is_some_and(|id| picked.prompts_of.contains(&id)),
                Selection::Settings(owner) | Selection::HistoryOf(owner) => {
                    let is_owned = |it: &Prompt| it.cwd().is_some_and(|cwd| owner.owned_at(&cwd, it.time()));
                    !is_among(&withheld) && prompt.is_some_and(is_owned)
                }
                Selection::AllHistory | Selection::AllOwn => is_among(&ids) || !is_among(&withheld),
            }
        };
        let (among, taken) = (self.plan.from.index.as_ref().map(|index| &index.prompts), &self.plan.from.taken);
        let (new, pastes) =
            prompts::lacking(&from.join(PROMPTS), among, taken, &to.join(PROMPTS), is_wanted, &self.plan.rewriter)?;
        self.plan.prompts = new;
        for name in pastes.iter().filter(|name| !name.contains('/')) {
            self.tree(&from.join(PASTES).join(name), &to.join(PASTES).join(name), Item::OtherFile, Clash::LaterWins);
        }
        Ok(())
    }

    /// The plans that these conversations name by a slug in their records.
    fn plans_of(&mut self, transcripts: &[SelectedTranscript]) -> io::Result<()> {
        let plans = match &self.plan.from.index {
            Some(index) => index.plans.clone(),
            None => history_index::plans_in(&self.plan.from.dir)?.into(),
        };
        if plans.is_empty() {
            return Ok(());
        }
        // A transcript that cannot be read has been reported already.
        let slugs = workers::map(transcripts, |selected| records::plan_slugs(&selected.transcript.file));
        let slugs: BTreeSet<_> = slugs.into_iter().flatten().flatten().collect();
        for plan in slugs.iter().filter_map(|slug| plans.get(slug)).flatten() {
            self.tree(plan, &self.plan.to.dir.join(PLANS).join(path::name(plan)), Item::OtherFile, Clash::KeepBoth);
        }
        Ok(())
    }

    /// What the inventory has beyond conversations and memory.
    fn other_entries(&mut self) -> io::Result<()> {
        let from = &self.plan.from;
        let withheld: Vec<_> =
            from.withheld.iter().filter(|it| records::conversation_id(it).is_some()).cloned().collect();
        if !withheld.is_empty() {
            self.handled.extend(from.belongings(&withheld)?);
            self.handled.extend(withheld.iter().map(|transcript| transcript.with_extension("")));
        }
        let shared: Vec<_> =
            self.plan.to.inventory()?.into_iter().filter(|it| matches!(it.label, Label::Shared(_))).collect();
        for entry in self.plan.from.inventory()? {
            let to = self.plan.to.dir.join(entry.name());
            match entry.label {
                Label::Own(Content::History) => self.attempt(|planner| planner.other_history(&entry, &to)),
                Label::Own(Content::Settings) => {
                    self.plan.counterparts.insert(entry.path, self.plan.to.state_file.clone());
                }
                Label::Own(Content::Files) if !self.selection.takes_own_files() => self.compare_own_files(&entry, &to),
                // Writing there would hand this project's own files to every other.
                Label::Own(Content::Files) if shared.iter().any(|it| it.path == to) => {
                    let beside = compare::second_name(&to, &self.plan.from.label, 1);
                    self.tree(&entry.path, &beside, Item::OtherFile, Clash::KeepBoth);
                }
                Label::Own(Content::Files) => self.tree(&entry.path, &to, Item::OtherFile, Clash::KeepBoth),
                Label::Shared(_) | Label::Derived | Label::Secret => {}
            }
        }
        if self.selection.takes_own_files() {
            let (from, to) = (receipts::dir_in(&self.plan.from.dir), receipts::dir_in(&self.plan.to.dir));
            self.tree(&from, &to, Item::OtherFile, Clash::KeepBoth);
        }
        self.private_servers()
    }

    fn other_history(&mut self, entry: &Entry, to: &Path) -> io::Result<()> {
        let name = path::name(&entry.path);
        if name == PROMPTS {
            self.plan.counterparts.insert(entry.path.clone(), to.into());
        } else if name == PROJECTS {
            for folder in fs::entries(&entry.path)? {
                let new_name =
                    folder.file_name().and_then(|it| it.to_str()).map(|it| self.plan.rewriter.map.folder(it));
                let to = new_name.map_or_else(|| to.join(folder.file_name().unwrap_or_default()), |it| to.join(it));
                self.tree(&folder, &to, Item::OtherFile, Clash::KeepBoth);
            }
        } else if name == PASTES || PER_CONVERSATION.contains(&name) {
            // A task list that the user has named, unlike a conversation's, may be another project's at the destination.
            if name != PASTES && !fs::is_link(&entry.path)? {
                for list in fs::entries(&entry.path)?.iter().filter(|it| !records::is_conversation_id(path::name(it))) {
                    self.tree(list, &to.join(list.file_name().unwrap_or_default()), Item::OtherFile, Clash::KeepBoth);
                }
            }
            self.tree(&entry.path, to, Item::OtherFile, Clash::LaterWins);
        } else {
            self.tree(&entry.path, to, Item::OtherFile, Clash::KeepBoth);
        }
        Ok(())
    }

    /// Names the entry as left behind, unless the destination has all of it already.
    fn compare_own_files(&mut self, entry: &Entry, to: &Path) {
        let planned = self.plan.copies.len();
        self.tree(&entry.path, to, Item::OtherFile, Clash::KeepBoth);
        if self.plan.copies.len() > planned {
            self.plan.exceptions.left.push((entry.path.clone(), "not part of any conversation"));
        }
        for copy in self.plan.copies.drain(planned..) {
            self.plan.counterparts.remove(&copy.from);
        }
    }

    fn private_servers(&mut self) -> io::Result<()> {
        let CopyPlan { from, to, exceptions, .. } = &mut self.plan;
        let Some(private) = &from.private_servers else { return Ok(()) };
        let place = if self.selection.takes_own_files() { to.private_servers.as_ref() } else { None };
        let destination = place.unwrap_or(&to.state_file);
        for name in servers::clashing(private, destination)? {
            exceptions.leave_server(private, &name);
        }
        if servers::lacking(private, destination)?.is_empty() {
            return Ok(());
        }
        match place {
            Some(_) => self.plan.adds_servers = true,
            None => exceptions.left.push((
                private.clone(),
                "its user-scope MCP servers are isolated; `claudebox mcp list` there shows them",
            )),
        }
        Ok(())
    }
}
