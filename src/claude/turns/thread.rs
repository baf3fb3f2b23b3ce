//! Reading a conversation in order, with each subagent's turns after the call that started it.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::time::SystemTime;

use super::line::TranscriptLine;
use super::live::LiveLines;
use super::parts::Part;
use super::subagents::{Subagent, SubagentFinder};
use crate::os::lines::Lines;

/// Subagents that start subagents are followed this far.
const DEEPEST: usize = 8;

/// Which of a conversation's turns to read.
#[derive(Clone, Copy, Default)]
pub struct Thread {
    /// Only this many of the last prompts, with their answers.
    pub last: Option<usize>,
    pub with_tools: bool,
}

pub struct Passage<'a> {
    pub part: Part<'a>,
    pub time: Option<SystemTime>,
    /// The id of the subagent whose it is. An old transcript does not name them, and then it is empty.
    pub subagent: Option<&'a str>,
}

type Visit<'v> = &'v mut dyn FnMut(Passage) -> io::Result<()>;

impl Thread {
    pub fn read(self, transcript: &Path, visit: Visit) -> io::Result<()> {
        let mut lines = Lines::open(transcript)?;
        let live = LiveLines::of(&mut lines, false, self.last)?;
        let mut reading = ThreadReader { with_tools: self.with_tools, by_call: HashMap::new() };
        let mut without_call = Vec::new();
        if self.with_tools {
            for subagent in SubagentFinder::default().of(transcript)? {
                match subagent.call()?.or_else(|| live.calls_by_agent.get(subagent.id()).cloned()) {
                    Some(call) => reading.by_call.entry(call).or_default().push(subagent),
                    None => without_call.push(subagent),
                }
            }
        }
        reading.read(lines, &live, None, 0, visit)?;
        if self.last.is_none() {
            without_call.iter().try_for_each(|subagent| reading.read_subagent(subagent, 1, visit))?;
        }
        Ok(())
    }
}

struct ThreadReader {
    with_tools: bool,
    /// The subagents that are yet to be read, by the call that started them.
    by_call: HashMap<String, Vec<Subagent>>,
}

impl ThreadReader {
    fn read(
        &mut self,
        mut lines: Lines,
        live: &LiveLines,
        subagent: Option<&str>,
        depth: usize,
        visit: Visit,
    ) -> io::Result<()> {
        for &position in &live.positions {
            lines.seek(position);
            let Some(line) = lines.read()? else { break };
            let line = if self.with_tools { TranscriptLine::read(line) } else { TranscriptLine::read_speech(line) };
            let subagent = subagent.or(line.is_sidechain.then_some(""));
            for part in line.parts() {
                let is_a_tools = matches!(part, Part::Call { .. } | Part::Result { .. } | Part::Output(_));
                if !self.with_tools && (is_a_tools || subagent.is_some()) {
                    continue;
                }
                let started = match part {
                    Part::Call { id, .. } if depth < DEEPEST => self.by_call.remove(&*id.decode()),
                    _ => None,
                };
                visit(Passage { part, time: line.time(), subagent })?;
                started.iter().flatten().try_for_each(|started| self.read_subagent(started, depth + 1, visit))?;
            }
        }
        Ok(())
    }

    fn read_subagent(&mut self, subagent: &Subagent, depth: usize, visit: Visit) -> io::Result<()> {
        let mut lines = Lines::open(&subagent.file)?;
        let live = LiveLines::of(&mut lines, true, None)?;
        self.read(lines, &live, Some(subagent.id()), depth, visit)
    }
}
