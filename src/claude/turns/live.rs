//! Which lines of a transcript are on its live branch. Each line names its parent, and a rewind leaves the abandoned
//! turns in the file, so the branch is found by walking back from the last message.

use std::collections::HashMap;
use std::io;
use std::num::NonZeroU64;

use super::line::{LineKind, TranscriptLine, fingerprint};
use super::parts::Part;
use crate::os::lines::Lines;

pub(super) struct LiveLines {
    /// Where each starts, in the order of the file, except that a tool's result follows its call.
    pub positions: Vec<u64>,
    /// For each subagent that has returned, the id of the call that started it. It may have been rewound.
    pub calls_by_agent: HashMap<String, String>,
}

/// All that is kept of a line, so that memory does not grow with what was said.
struct Node {
    position: u64,
    uuid: Option<NonZeroU64>,
    /// Without one, the line before stands in.
    parent: Option<NonZeroU64>,
    /// The node that this one is live with. Parallel tool calls fork the tree, so the lines of one reply and the
    /// results of its calls all name the reply's first.
    leader: u32,
    /// The node that this one is shown after: a result's call, and else itself.
    after: u32,
    is_root: bool,
    /// It is a subagent's, in a transcript from before those had files of their own.
    is_aside: bool,
    role: NodeRole,
}

#[derive(Clone, Copy, PartialEq)]
enum NodeRole {
    Prompt,
    /// It is a prompt only if Claude answers it.
    Command,
    Reply,
    /// Something else to show.
    Remark,
    /// It only links others.
    Link,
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
    /// With `last`, it starts at that many prompts from the end.
    pub fn of(lines: &mut Lines, is_a_subagents: bool, last: Option<usize>) -> io::Result<Self> {
        let mut tree = Tree::default();
        let mut position = 0;
        while let Some(line) = lines.read()? {
            let line = TranscriptLine::read(line);
            tree.add(&line, position, line.is_sidechain && !is_a_subagents);
            position = lines.position();
        }
        let is_live = tree.live();
        let Tree { mut nodes, calls_by_agent, .. } = tree;
        let mut is_live = is_live.into_iter();
        nodes.retain(|node| is_live.next() == Some(true) && node.role != NodeRole::Link);
        nodes.sort_unstable_by_key(|node| (node.after, node.position));
        let start = last.map_or(0, |last| start_of_last_prompts(&nodes, last));
        Ok(Self { positions: nodes[start..].iter().map(|node| node.position).collect(), calls_by_agent })
    }
}

impl Tree {
    fn add(&mut self, line: &TranscriptLine, position: u64, is_aside: bool) {
        if line.kind == LineKind::Rewind {
            let uuid = line.leaf.map(fingerprint);
            self.leaf = self.nodes.iter().rposition(|node| uuid.is_some() && node.uuid == uuid).or(self.leaf);
            return;
        }
        let parts = line.parts();
        let role = match parts.first() {
            _ if line.is_a_reply() => NodeRole::Reply,
            None if line.uuid.is_none() => return,
            None => NodeRole::Link,
            Some(Part::Command { .. }) => NodeRole::Command,
            Some(part) if part.is_typed() => NodeRole::Prompt,
            Some(_) => NodeRole::Remark,
        };
        let index = self.nodes.len() as u32;
        let mut node = Node {
            position,
            uuid: line.uuid.map(fingerprint),
            // A copy made by `/branch` may have both, and the logical one then leads in a circle.
            parent: line.parent.flatten().or(line.logical_parent).map(fingerprint),
            leader: index,
            after: index,
            is_root: line.parent == Some(None) && line.kind != LineKind::Compaction,
            is_aside,
            role,
        };
        if is_aside {
            node.leader = self.nodes.last().map_or(index, |previous| previous.leader);
            node.role = if role == NodeRole::Link { role } else { NodeRole::Remark };
            return self.nodes.push(node);
        }
        match (role, line.reply.id.map(fingerprint), self.reply) {
            (NodeRole::Reply, Some(id), Some((current, leader))) if id == current => node.leader = leader,
            (NodeRole::Reply, id, _) => self.reply = id.map(|id| (id, index)),
            // Some gateways give every reply the same id.
            (NodeRole::Prompt | NodeRole::Command, ..) => self.reply = None,
            _ => {}
        }
        for part in parts {
            match part {
                Part::Call { id, .. } => _ = self.unanswered_calls.insert(fingerprint(id), index),
                Part::Result { call, .. } => {
                    self.calls_by_agent.extend(line.agent.map(|agent| (agent.to_string(), call.to_string())));
                    let call = self.unanswered_calls.remove(&fingerprint(call));
                    if let Some(call) = call.filter(|&call| call < index) {
                        node.leader = self.nodes[call as usize].leader;
                        node.after = call;
                    }
                }
                _ => {}
            }
        }
        if role != NodeRole::Link {
            self.leaf = Some(self.nodes.len());
        }
        self.nodes.push(node);
    }

    /// For each node, whether it is live. Where a parent is torn or leads in a circle, the walk goes on with the
    /// line before those that it has seen.
    fn live(&self) -> Vec<bool> {
        let node = |index: u32| &self.nodes[index as usize];
        let mut by_uuid = Vec::from_iter(0..self.nodes.len() as u32);
        by_uuid.sort_unstable_by_key(|&index| (node(index).uuid, index));
        // A record may be written again, and then its first line stands for it.
        let first_with = |uuid: NonZeroU64| {
            let found = *by_uuid.get(by_uuid.partition_point(|&index| node(index).uuid < Some(uuid)))?;
            (node(found).uuid == Some(uuid)).then_some(found as usize)
        };
        let original = |index: usize| self.nodes[index].uuid.and_then(first_with).unwrap_or(index);

        let mut is_walked = vec![false; self.nodes.len()];
        let mut leads_live = is_walked.clone();
        let mut earliest = self.nodes.len();
        let mut next = self.leaf;
        while let Some(index) = next {
            let Node { parent, is_root, .. } = self.nodes[index];
            is_walked[index] = true;
            leads_live[self.nodes[original(index)].leader as usize] = true;
            earliest = earliest.min(index);
            next = match parent.and_then(first_with) {
                Some(parent) if !is_walked[parent] => Some(parent),
                None if is_root => None,
                _ => self.nodes[..earliest].iter().rposition(|node| !node.is_aside),
            };
        }
        let is_live = |(index, node): (usize, &Node)| leads_live[node.leader as usize] && original(index) == index;
        self.nodes.iter().enumerate().map(is_live).collect()
    }
}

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
            NodeRole::Remark | NodeRole::Link => {}
        }
    }
    0
}
