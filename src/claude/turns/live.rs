//! Which lines of a transcript are on its live branch. Each line names its parent, and a rewind leaves the abandoned
//! turns in the file, so the branch is found by walking back from the last message.

use std::collections::HashMap;
use std::io;
use std::num::NonZeroU64;

use crate::claude::reader::{Detail, LineKind, Part, Reader, TranscriptLine, fingerprint};

pub(super) struct LiveLines {
    /// Where each live line starts, in the order of the file, except that a tool's result follows its call.
    pub positions: Vec<u64>,
    /// For each subagent that has returned, the id of the call that started it. That call may have been rewound.
    pub calls_by_agent: HashMap<String, String>,
    /// How many prompts were rewound.
    pub rewound: usize,
}

/// All that is kept of a line, so that memory does not grow with what was said.
struct Node {
    position: u64,
    uuid: Option<NonZeroU64>,
    /// Where the parent is not found, the line before stands in for it.
    parent: Option<NonZeroU64>,
    /// Nodes of one group are live together. Parallel tool calls fork the tree, so the lines of one reply and the
    /// results of its calls form a group, numbered after the reply's first node.
    group: u32,
    /// The node that this one is shown after: for a result its call, and else itself.
    shown_after: u32,
    is_root: bool,
    /// The line is a subagent's, in a transcript from before subagents had files of their own.
    is_inline_subagent: bool,
    role: NodeRole,
}

#[derive(Clone, Copy, PartialEq)]
enum NodeRole {
    Prompt,
    /// A slash command, which counts as a prompt only if Claude answers it.
    Command,
    Reply,
    /// Anything else that is shown, such as a tool's result.
    Other,
    /// A line that shows nothing, but may be another's parent.
    Link,
}

/// What became of a line.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Live,
    Rewound,
    /// Off the live branch, but not by a rewind, and with nothing to show.
    Aside,
}

#[derive(Default)]
struct Tree {
    nodes: Vec<Node>,
    /// The last message, or the turn that the user has since gone back to.
    leaf: Option<usize>,
    /// The id of the reply that is being written, and its first node.
    reply: Option<(NonZeroU64, u32)>,
    unanswered_calls: HashMap<NonZeroU64, u32>,
    calls_by_agent: HashMap<String, String>,
}

impl LiveLines {
    /// The lines of a conversation. With `last`, they start that many prompts from the end.
    pub fn of_conversation(reader: &mut Reader, last: Option<usize>) -> io::Result<Self> {
        Ok(Self::of(Tree::read(reader, |line| line.is_sidechain)?, last))
    }

    /// The lines of a subagent's own transcript.
    pub fn of_subagent(reader: &mut Reader) -> io::Result<Self> {
        Ok(Self::of(Tree::read(reader, |_| false)?, None))
    }

    fn of(tree: Tree, last: Option<usize>) -> Self {
        let fates = tree.fates();
        let Tree { mut nodes, calls_by_agent, .. } = tree;
        let is_rewound = |(node, fate): (&Node, &Fate)| (*fate == Fate::Rewound).then_some(node.role);
        let rewound = count_prompts(nodes.iter().zip(&fates).filter_map(is_rewound));
        let mut fates = fates.into_iter();
        nodes.retain(|node| fates.next() == Some(Fate::Live) && node.role != NodeRole::Link);
        nodes.sort_unstable_by_key(|node| (node.shown_after, node.position));
        let start = last.map_or(0, |last| start_of_last_prompts(&nodes, last));
        Self { positions: nodes[start..].iter().map(|node| node.position).collect(), calls_by_agent, rewound }
    }
}

impl NodeRole {
    fn of(line: &TranscriptLine) -> Self {
        if line.is_reply() {
            return Self::Reply;
        }
        // Results are most of a transcript, and this spares decoding them.
        if line.results().next().is_some() {
            return Self::Other;
        }
        match line.parts(Detail::WithTools).first() {
            None => Self::Link,
            Some(Part::Command { .. }) => Self::Command,
            Some(part) if part.is_typed() => Self::Prompt,
            Some(_) => Self::Other,
        }
    }
}

impl Tree {
    fn read(reader: &mut Reader, is_inline_subagent: fn(&TranscriptLine) -> bool) -> io::Result<Self> {
        let mut tree = Self::default();
        let mut position = 0;
        while let Some(line) = reader.next_line()? {
            tree.add(&line, position, is_inline_subagent(&line));
            position = reader.position();
        }
        Ok(tree)
    }

    fn add(&mut self, line: &TranscriptLine, position: u64, is_inline_subagent: bool) {
        if line.kind == LineKind::Rewind {
            let uuid = line.leaf.map(fingerprint);
            self.leaf = self.nodes.iter().rposition(|node| uuid.is_some() && node.uuid == uuid).or(self.leaf);
            return;
        }
        let role = NodeRole::of(line);
        if role == NodeRole::Link && line.uuid.is_none() {
            return;
        }
        let index = self.nodes.len() as u32;
        let mut node = Node {
            position,
            uuid: line.uuid.map(fingerprint),
            // A copy made by `/branch` may have both, and the logical one then leads in a circle.
            parent: line.parent.flatten().or(line.logical_parent).map(fingerprint),
            group: index,
            shown_after: index,
            is_root: line.parent == Some(None) && line.kind != LineKind::Compaction,
            is_inline_subagent,
            role,
        };
        if is_inline_subagent {
            node.group = self.nodes.last().map_or(index, |previous| previous.group);
            node.role = if role == NodeRole::Link { role } else { NodeRole::Other };
            self.nodes.push(node);
            return;
        }
        match (role, line.reply.id.map(fingerprint), self.reply) {
            (NodeRole::Reply, Some(id), Some((current, group))) if id == current => node.group = group,
            (NodeRole::Reply, id, _) => self.reply = id.map(|id| (id, index)),
            // Some gateways give every reply the same id.
            (NodeRole::Prompt | NodeRole::Command, ..) => self.reply = None,
            _ => {}
        }
        for call in line.results() {
            if let Some(agent) = line.agent {
                self.calls_by_agent.insert(agent.decode(), call.decode());
            }
            if let Some(call) = self.unanswered_calls.remove(&fingerprint(call)) {
                node.group = self.nodes[call as usize].group;
                node.shown_after = call;
            }
        }
        self.unanswered_calls.extend(line.calls().map(|call| (fingerprint(call), index)));
        if role != NodeRole::Link {
            self.leaf = Some(self.nodes.len());
        }
        self.nodes.push(node);
    }

    /// The fate of each node. Where a parent is missing or leads in a circle, the walk goes on with the
    /// line before the earliest that it has reached.
    fn fates(&self) -> Vec<Fate> {
        let node = |index: u32| &self.nodes[index as usize];
        // A sorted index takes a fraction of a hash map's memory.
        let mut by_uuid: Vec<_> = (0..self.nodes.len() as u32).collect();
        by_uuid.sort_unstable_by_key(|&index| (node(index).uuid, index));
        // A record may be written again, and then its first line stands for it.
        let first_with = |uuid: NonZeroU64| {
            let found = *by_uuid.get(by_uuid.partition_point(|&index| node(index).uuid < Some(uuid)))?;
            (node(found).uuid == Some(uuid)).then_some(found as usize)
        };
        let original = |index: usize| self.nodes[index].uuid.and_then(first_with).unwrap_or(index);

        let mut is_walked = vec![false; self.nodes.len()];
        let mut is_group_live = is_walked.clone();
        let mut earliest = self.nodes.len();
        let mut next = self.leaf;
        while let Some(index) = next {
            let Node { parent, is_root, .. } = self.nodes[index];
            is_walked[index] = true;
            is_group_live[self.nodes[original(index)].group as usize] = true;
            earliest = earliest.min(index);
            next = match parent.and_then(first_with) {
                Some(parent) if !is_walked[parent] => Some(parent),
                None if is_root => None,
                _ => self.nodes[..earliest].iter().rposition(|node| !node.is_inline_subagent),
            };
        }
        // A rewind abandons a prompt and all that follows it. A reply can be off the branch without one: after an API
        // error, the next prompt may hang on the error and not on the reply that was retried.
        let mut fates = Vec::<Fate>::with_capacity(self.nodes.len());
        for (index, node) in self.nodes.iter().enumerate() {
            let parent = node.parent.and_then(first_with).and_then(|parent| fates.get(parent)).or(fates.last());
            let fate = match node.role {
                _ if original(index) != index => Fate::Aside,
                _ if is_group_live[node.group as usize] => Fate::Live,
                _ if node.is_inline_subagent => Fate::Aside,
                NodeRole::Prompt | NodeRole::Command => Fate::Rewound,
                _ if parent == Some(&Fate::Rewound) || Some(index) > self.leaf => Fate::Rewound,
                NodeRole::Reply => Fate::Live,
                NodeRole::Other | NodeRole::Link => Fate::Aside,
            };
            is_group_live[node.group as usize] |= fate == Fate::Live;
            fates.push(fate);
        }
        fates
    }
}

fn count_prompts(roles: impl Iterator<Item = NodeRole>) -> usize {
    let mut roles = roles.filter(|role| !matches!(role, NodeRole::Other | NodeRole::Link)).peekable();
    let mut count = 0;
    while let Some(role) = roles.next() {
        if role == NodeRole::Prompt || (role == NodeRole::Command && roles.peek() == Some(&NodeRole::Reply)) {
            count += 1;
        }
    }
    count
}

/// The index of the node that is `wanted` prompts from the end.
fn start_of_last_prompts(nodes: &[Node], mut wanted: usize) -> usize {
    let mut is_answered = false;
    for (index, node) in nodes.iter().enumerate().rev() {
        match node.role {
            NodeRole::Reply => is_answered = true,
            NodeRole::Command if !is_answered => {}
            NodeRole::Prompt | NodeRole::Command if wanted <= 1 => return index,
            NodeRole::Prompt | NodeRole::Command => {
                wanted -= 1;
                is_answered = false;
            }
            NodeRole::Other | NodeRole::Link => {}
        }
    }
    0
}
