//! Reading a conversation in order, with each subagent's turns after the call that started it.

use std::collections::{HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{io, vec};

use super::live::LiveLines;
use super::subagents::{Subagent, SubagentFinder};
use crate::claude::reader::{Detail, Part, Reader};

/// The turns of a conversation that were not rewound. It keeps where they are, and reads them when asked.
pub struct Thread {
    file: PathBuf,
    detail: Detail,
    positions: Vec<u64>,
    /// By the id of the call that started them.
    subagents: HashMap<String, Vec<Subagent>>,
    /// The subagents whose call is unknown. They follow the last turn.
    unplaced_subagents: Vec<Subagent>,
    /// How many prompts are left out, with their answers, because the user rewound them.
    pub rewound: usize,
}

pub struct Passage {
    pub part: Part,
    pub time: Option<SystemTime>,
    /// The id of the subagent that the passage belongs to. It is empty in an old transcript, which does not name them.
    pub subagent: Option<String>,
    /// The number of its exchange. An exchange is what the user typed in a row, and all that follows until they type
    /// again.
    pub exchange: usize,
}

impl Thread {
    /// With `last`, the thread has only that many of the last prompts, with their answers.
    pub fn of(file: &Path, detail: Detail, last: Option<usize>) -> io::Result<Self> {
        let LiveLines { positions, calls_by_agent, rewound } =
            LiveLines::of_conversation(&mut Reader::open(file)?, last)?;
        let mut subagents = HashMap::<_, Vec<_>>::new();
        let mut unplaced_subagents = Vec::new();
        if detail == Detail::WithTools {
            for subagent in SubagentFinder::default().of(file)? {
                match subagent.call()?.or_else(|| calls_by_agent.get(subagent.id()).cloned()) {
                    Some(call) => subagents.entry(call).or_default().push(subagent),
                    None if last.is_none() => unplaced_subagents.push(subagent),
                    None => {}
                }
            }
        }
        Ok(Self { file: file.into(), detail, positions, subagents, unplaced_subagents, rewound })
    }

    pub fn passages(&self) -> io::Result<impl Iterator<Item = io::Result<Passage>> + use<>> {
        let conversation = OpenFile::new(Reader::open(&self.file)?, self.positions.clone(), None);
        let mut stack: Vec<_> = self.unplaced_subagents.iter().rev().cloned().map(ThreadFile::Unopened).collect();
        stack.push(ThreadFile::Open(conversation.into()));
        let subagents = self.subagents.clone();
        let mut walk = Walk { detail: self.detail, stack, subagents, exchange: 0, was_typed: false };
        Ok(std::iter::from_fn(move || walk.next().transpose()))
    }
}

/// One reading of a thread.
struct Walk {
    detail: Detail,
    /// The transcripts that have passages left. The last one is being read.
    stack: Vec<ThreadFile>,
    /// The subagents whose call is yet to come.
    subagents: HashMap<String, Vec<Subagent>>,
    exchange: usize,
    /// Whether the user typed the previous passage.
    was_typed: bool,
}

enum ThreadFile {
    Unopened(Subagent),
    Open(Box<OpenFile>),
}

impl Walk {
    fn next(&mut self) -> io::Result<Option<Passage>> {
        while let Some(source) = self.stack.pop() {
            let mut file = match source {
                ThreadFile::Unopened(subagent) => OpenFile::of_subagent(&subagent)?.into(),
                ThreadFile::Open(file) => file,
            };
            let Some(passage) = file.next(self.detail)? else { continue };
            self.stack.push(ThreadFile::Open(file));
            if let Part::Call { id, .. } = &passage.part
                && let Some(started) = self.subagents.remove(id)
            {
                self.stack.extend(started.into_iter().rev().map(ThreadFile::Unopened));
            }
            let is_typed = passage.part.is_typed() && passage.subagent.is_none();
            if is_typed && !self.was_typed {
                self.exchange += 1;
            }
            self.was_typed = is_typed;
            return Ok(Some(Passage { exchange: self.exchange, ..passage }));
        }
        Ok(None)
    }
}

struct OpenFile {
    reader: Reader,
    /// Where the lines start that are yet to be read.
    positions: vec::IntoIter<u64>,
    subagent: Option<String>,
    /// What is left of the last line read.
    passages: VecDeque<Passage>,
}

impl OpenFile {
    fn new(reader: Reader, positions: Vec<u64>, subagent: Option<String>) -> Self {
        Self { reader, positions: positions.into_iter(), subagent, passages: VecDeque::new() }
    }

    fn of_subagent(subagent: &Subagent) -> io::Result<Self> {
        let mut reader = Reader::open(&subagent.file)?;
        let live = LiveLines::of_subagent(&mut reader)?;
        Ok(Self::new(reader, live.positions, Some(subagent.id().into())))
    }

    fn next(&mut self, detail: Detail) -> io::Result<Option<Passage>> {
        while self.passages.is_empty()
            && let Some(position) = self.positions.next()
        {
            self.reader.seek(position);
            let Some(line) = self.reader.next_line_for(detail)? else { break };
            if line.is_sidechain && detail == Detail::Speech {
                continue;
            }
            let subagent = self.subagent.clone().or_else(|| line.is_sidechain.then(String::new));
            let passage = |part| Passage { part, time: line.time(), subagent: subagent.clone(), exchange: 0 };
            self.passages.extend(line.parts(detail).into_iter().map(passage));
        }
        Ok(self.passages.pop_front())
    }
}
