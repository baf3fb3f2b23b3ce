//! Reading a conversation in order, with each subagent's turns after the call that started it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use itertools::Itertools;

use super::live::LiveLines;
use super::subagents::{Subagent, SubagentFinder};
use crate::claude::reader::{Detail, Part, Reader};

/// The turns of a conversation that were not rewound. It keeps where they are, and reads them when asked.
pub struct Thread {
    detail: Detail,
    sections: Vec<Section>,
    /// How many prompts are left out, with their answers, because the user rewound them.
    pub rewound: usize,
}

/// Lines of one transcript that are shown in a row.
struct Section {
    file: PathBuf,
    subagent: Option<String>,
    positions: Vec<u64>,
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

/// The subagents that have no place in the thread yet, each with the id of the call that started it.
type Unplaced = Vec<(String, Subagent)>;

impl Thread {
    /// With `last`, the thread has only that many of the last prompts, with their answers.
    pub fn of(file: &Path, detail: Detail, last: Option<usize>) -> io::Result<Self> {
        let live = LiveLines::of_conversation(file, last)?;
        let mut unplaced = Unplaced::new();
        let mut without_call = Vec::new();
        if detail == Detail::WithTools {
            for subagent in SubagentFinder::default().of(file)? {
                match subagent.call()?.or_else(|| live.calls_by_agent.get(subagent.id()).cloned()) {
                    Some(call) => unplaced.push((call, subagent)),
                    None if last.is_none() => without_call.push(subagent),
                    None => {}
                }
            }
        }
        let mut thread = Self { detail, sections: Vec::new(), rewound: live.rewound };
        thread.add(file, None, &live, &mut unplaced)?;
        without_call.iter().try_for_each(|subagent| thread.add_subagent(subagent, &mut unplaced))?;
        Ok(thread)
    }

    fn add(
        &mut self,
        file: &Path,
        subagent: Option<&str>,
        live: &LiveLines,
        unplaced: &mut Unplaced,
    ) -> io::Result<()> {
        let started_here = unplaced.extract_if(.., |(call, _)| live.position_of(call).is_some());
        let started_at = started_here.map(|(call, subagent)| (live.position_of(&call), subagent)).into_group_map();
        for positions in live.positions.split_inclusive(|&position| started_at.contains_key(&Some(position))) {
            let subagent = subagent.map(String::from);
            self.sections.push(Section { file: file.into(), subagent, positions: positions.into() });
            for started in started_at.get(&positions.last().copied()).into_iter().flatten() {
                self.add_subagent(started, unplaced)?;
            }
        }
        Ok(())
    }

    fn add_subagent(&mut self, subagent: &Subagent, unplaced: &mut Unplaced) -> io::Result<()> {
        self.add(&subagent.file, Some(subagent.id()), &LiveLines::of_subagent(&subagent.file)?, unplaced)
    }

    pub fn passages(&self) -> impl Iterator<Item = io::Result<Passage>> {
        let passages = self.sections.iter().map(|section| section.passages(self.detail));
        let mut exchange = 0;
        let mut was_typed = false;
        passages.flatten_ok().map(Result::flatten).map_ok(move |passage| {
            let is_typed = passage.part.is_typed() && passage.subagent.is_none();
            if is_typed && !was_typed {
                exchange += 1;
            }
            was_typed = is_typed;
            Passage { exchange, ..passage }
        })
    }
}

impl Section {
    fn passages(&self, detail: Detail) -> io::Result<impl Iterator<Item = io::Result<Passage>>> {
        let mut reader = Reader::open(&self.file)?;
        let passages_at = move |&position: &u64| {
            reader.seek(position);
            let line = reader.next_line_for(detail)?.filter(|line| !line.is_sidechain || detail == Detail::WithTools);
            let Some(line) = line else { return Ok(Vec::new()) };
            let subagent = self.subagent.clone().or_else(|| line.is_sidechain.then(String::new));
            let passage = |part| Passage { part, time: line.time(), subagent: subagent.clone(), exchange: 0 };
            Ok(line.parts(detail).into_iter().map(passage).collect())
        };
        Ok(self.positions.iter().map(passages_at).flatten_ok())
    }
}
