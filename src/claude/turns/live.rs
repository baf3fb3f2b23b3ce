//! Which lines of a transcript the user has not rewound.
//!
//! Each line names its parent, so the turns form a tree. A rewind leaves the abandoned turns in the file, and the next
//! prompt forks the tree. So does a prompt from a second window on the same conversation, which abandons nothing.

use std::collections::HashMap;
use std::io;
use std::num::NonZeroU64;
use std::path::Path;

use crate::claude::reader::{Detail, Escaped, LineKind, Part, Reader, TranscriptLine, fingerprint};

/// The first release known to follow each rewind in a terminal with a [`LineKind::Rewind`].
const MARKS_REWINDS: [u32; 3] = [2, 1, 358];

pub(super) struct LiveLines {
    /// Where each live line starts, in the order of the file, except that a tool's result follows its call.
    pub positions: Vec<u64>,
    /// For each subagent that has returned, the id of the call that started it. That call may have been rewound.
    pub calls_by_agent: HashMap<String, String>,
    /// How many prompts were rewound.
    pub rewound: usize,
    calls: HashMap<NonZeroU64, u64>,
}

/// All that is kept of a line that shows something, so that memory does not grow with what was said.
struct Node {
    position: u64,
    /// The position of the line that this one is shown after: for a result its call's, and else its own.
    shown_after: u64,
    turn: usize,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Prompt,
    /// A slash command, which counts as a prompt only if Claude answers it.
    Command,
    Reply,
    /// Anything else that is shown, such as a tool's result.
    Other,
}

/// A prompt or a command, with the lines that follow from it. The numbers besides `parent` are positions in the file.
#[derive(Clone, Copy, Default)]
struct Turn {
    parent: usize,
    start: u64,
    last_reply: u64,
    /// Where the user last went back to this turn. That abandoned each branch from it that is silent from there on.
    rewound_to_at: u64,
}

#[derive(Default)]
struct Tree {
    nodes: Vec<Node>,
    /// The first stands for the start of the conversation. A turn comes after its parent.
    turns: Vec<Turn>,
    turns_by_uuid: HashMap<NonZeroU64, usize>,
    /// The turn of the previous line, which stands in for a parent that is not found.
    current: usize,
    /// The position of each call, by its id.
    calls: HashMap<NonZeroU64, u64>,
    calls_by_agent: HashMap<String, String>,
}

impl LiveLines {
    /// The lines of a conversation. With `last`, they start that many prompts from the end.
    pub fn of_conversation(file: &Path, last: Option<usize>) -> io::Result<Self> {
        Self::read(file, last, |line| line.is_sidechain)
    }

    /// The lines of a subagent's own transcript.
    pub fn of_subagent(file: &Path) -> io::Result<Self> {
        Self::read(file, None, |_| false)
    }

    /// Before subagents had files of their own, their lines were inline, among the conversation's.
    fn read(file: &Path, last: Option<usize>, is_inline: fn(&TranscriptLine) -> bool) -> io::Result<Self> {
        let mut reader = Reader::open(file)?;
        let mut tree = Tree { turns: vec![Turn::default()], ..Tree::default() };
        let mut position = 0;
        while let Some(line) = reader.next_line()? {
            if line.kind == LineKind::Rewind {
                tree.rewind(&line, position);
            } else if is_inline(&line) {
                tree.nodes.push(Node { position, shown_after: position, turn: tree.current, role: Role::Other });
            } else {
                tree.add(&line, position);
            }
            position = reader.position();
        }
        let is_rewound = tree.rewound_turns();
        let (rewound, mut live): (Vec<_>, Vec<_>) = tree.nodes.into_iter().partition(|node| is_rewound[node.turn]);
        live.sort_by_key(|node| node.shown_after);
        let start = last.and_then(|last| prompts_in(&live).into_iter().nth_back(last - 1)).unwrap_or(0);
        Ok(Self {
            positions: live[start..].iter().map(|node| node.position).collect(),
            calls_by_agent: tree.calls_by_agent,
            rewound: prompts_in(&rewound).len(),
            calls: tree.calls,
        })
    }

    /// Where the line starts that makes this tool call, which may have been rewound.
    pub fn position_of(&self, call: &str) -> Option<u64> {
        self.calls.get(&fingerprint(Escaped(call.as_bytes()))).copied()
    }
}

impl Role {
    /// `None` for a line that shows nothing.
    fn of(line: &TranscriptLine) -> Option<Self> {
        if line.is_reply() {
            return Some(Self::Reply);
        }
        // Results are most of a transcript, and this spares decoding them.
        if line.results().next().is_some() {
            return Some(Self::Other);
        }
        Some(match line.parts(Detail::WithTools).first()? {
            Part::Command { .. } => Self::Command,
            part if part.is_typed() => Self::Prompt,
            _ => Self::Other,
        })
    }
}

impl Tree {
    fn turn_of(&self, uuid: Option<Escaped>) -> Option<usize> {
        self.turns_by_uuid.get(&fingerprint(uuid?)).copied()
    }

    /// Claude either names the line that the user went back to, or names none, just after the prompt that came next.
    fn rewind(&mut self, line: &TranscriptLine, position: u64) {
        let Turn { parent, start, .. } = self.turns[self.current];
        let (turn, position) = self.turn_of(line.leaf).map_or((parent, start), |turn| (turn, position));
        self.turns[turn].rewound_to_at = position;
    }

    fn add(&mut self, line: &TranscriptLine, position: u64) {
        // Claude may write a line again.
        if self.turn_of(line.uuid).is_some() {
            return;
        }
        let role = Role::of(line);
        let is_root = line.parent == Some(None) && line.kind != LineKind::Compaction;
        // A copy made by `/branch` may have both parents, and the logical one then leads in a circle.
        let parent = self.turn_of(line.parent.flatten().or(line.logical_parent));
        self.current = parent.unwrap_or(if is_root { 0 } else { self.current });
        match role {
            Some(Role::Prompt | Role::Command) => self.start_turn(line, position),
            Some(Role::Reply) => self.turns[self.current].last_reply = position,
            Some(Role::Other) | None => {}
        }
        self.turns_by_uuid.extend(line.uuid.map(|uuid| (fingerprint(uuid), self.current)));

        let Some(role) = role else { return };
        let mut shown_after = position;
        for call in line.results() {
            self.calls_by_agent.extend(line.agent.map(|agent| (agent.decode(), call.decode())));
            shown_after = self.calls.get(&fingerprint(call)).copied().unwrap_or(shown_after);
        }
        self.calls.extend(line.calls().map(|call| (fingerprint(call), position)));
        self.nodes.push(Node { position, shown_after, turn: self.current, role });
    }

    fn start_turn(&mut self, line: &TranscriptLine, start: u64) {
        // Where Claude would not have marked a rewind, a fork is far more often that than a second window.
        if !marks_rewinds(line) {
            self.turns[self.current].rewound_to_at = start;
        }
        self.turns.push(Turn { parent: self.current, start, ..Turn::default() });
        self.current = self.turns.len() - 1;
    }

    /// Whether each turn was rewound. A branch that goes on after a fork was not: another window has it.
    fn rewound_turns(&self) -> Vec<bool> {
        let mut branch_ends: Vec<_> = self.turns.iter().map(|turn| turn.start.max(turn.last_reply)).collect();
        for (index, turn) in self.turns.iter().enumerate().rev() {
            branch_ends[turn.parent] = branch_ends[turn.parent].max(branch_ends[index]);
        }
        let mut is_rewound = vec![false; self.turns.len()];
        for (index, turn) in self.turns.iter().enumerate().skip(1) {
            is_rewound[index] = is_rewound[turn.parent] || branch_ends[index] < self.turns[turn.parent].rewound_to_at;
        }
        is_rewound
    }
}

/// Whether the Claude that wrote the line marks its rewinds. Through the SDK, as in an editor, it does not.
fn marks_rewinds(line: &TranscriptLine) -> bool {
    let version = line.version.unwrap_or_default().decode();
    line.entrypoint.is_some_and(|entrypoint| entrypoint.0 == b"cli")
        && version.split('.').map(|number| number.parse().unwrap_or(0)).ge(MARKS_REWINDS)
}

/// The index of each prompt, and of each command that Claude answered.
fn prompts_in(nodes: &[Node]) -> Vec<usize> {
    let is_answered = |index: usize| {
        let next = nodes[index + 1..].iter().find(|node| node.role != Role::Other);
        next.is_some_and(|node| node.role == Role::Reply)
    };
    let is_prompt = |&index: &usize| match nodes[index].role {
        Role::Prompt => true,
        Role::Command => is_answered(index),
        Role::Reply | Role::Other => false,
    };
    (0..nodes.len()).filter(is_prompt).collect()
}
