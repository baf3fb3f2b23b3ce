//! What a transcript says of its cost: each call of a model, and Claude's own running totals. Times are in
//! milliseconds since 1970, as Claude's totals have them.

use std::collections::HashMap;
use std::io;
use std::num::NonZeroU64;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

use regex::bytes::Regex;

use super::subagents::Subagent;
use crate::claude::reader::{self, Escaped, LineKind, Reader, Tokens, TranscriptLine, fingerprint};
use crate::claude::records;

/// A call of a model, the end of a turn, or a compaction. The fields are narrow, since there can be millions.
pub struct UsageEvent {
    /// Every copy of the event, in any transcript, has the same key.
    pub key: NonZeroU64,
    pub time: i64,
    /// As [`Tokens::counts`] has them.
    pub counts: [u32; 4],
    /// How long the turn took that ends here.
    pub milliseconds: u32,
    /// An index into [`Spending::models`].
    pub model: u32,
    /// An index into [`Spending::branches`].
    pub branch: u32,
}

impl UsageEvent {
    pub fn tokens(&self) -> Tokens {
        let [input, output, cache_read, cache_write] = self.counts.map(u64::from);
        Tokens { input, output, cache_read, cache_write }
    }

    /// An early line of a reply may hold only a part of its count.
    fn raise_to(&mut self, tokens: Tokens) {
        self.counts = self.tokens().max_of_each(tokens).counts().map(|count| count.try_into().unwrap_or(u32::MAX));
    }
}

/// The running total that Claude writes as a window closes. It includes subagents, and calls that leave no message.
pub struct CostRecord {
    /// Every copy of the record has the same key.
    pub key: NonZeroU64,
    /// When the total was zero. A resumed or forked conversation goes on with the total, and keeps this time.
    pub started: i64,
    /// How long all the windows that the total covers were open.
    pub open_for: i64,
    /// The key of the event before the record.
    pub follows: Option<NonZeroU64>,
    /// A record has no time of its own, so this is the time of the line before it.
    pub time: i64,
    /// The branch of the event before the record.
    pub branch: u32,
    pub models: Vec<ModelCost>,
    pub has_unknown_price: bool,
}

#[derive(Clone, Hash)]
pub struct ModelCost {
    pub model: String,
    pub tokens: Tokens,
    pub nanodollars: u64,
}

/// The events between two cost records, with the later record. The events after the last record have none.
#[derive(Default)]
pub struct EventsBeforeTotal {
    pub events: Vec<UsageEvent>,
    pub record: Option<CostRecord>,
}

#[derive(Default)]
pub struct Spending {
    /// The transcript's events in order, cut at each cost record.
    pub runs: Vec<EventsBeforeTotal>,
    /// The names of the models that replied.
    pub models: Vec<String>,
    /// The git branches that the events were on. Outside git, the name is empty.
    pub branches: Vec<String>,
    /// Some lines say that they were copied from another conversation. Not every copied line says so.
    pub has_copies: bool,
}

impl Spending {
    /// Each call counts once, however many lines repeat it.
    pub fn of(transcript: Option<&Path>, subagents: &[Subagent]) -> io::Result<Self> {
        let mut builder = SpendingBuilder::default();
        billed_lines(transcript, subagents, |billed| builder.add(&billed))?;
        Ok(builder.finish())
    }

    pub fn records(&self) -> impl Iterator<Item = &CostRecord> {
        self.runs.iter().filter_map(|run| run.record.as_ref())
    }

    pub fn events(&self) -> impl DoubleEndedIterator<Item = &UsageEvent> {
        self.runs.iter().flat_map(|run| &run.events)
    }
}

/// A reply, the end of a turn, a compaction or a cost record.
pub(super) struct BilledLine<'a> {
    pub line: TranscriptLine<'a>,
    /// The line's own time, or else that of the line before.
    pub time: i64,
    /// A subagent made the call.
    pub is_delegated: bool,
    /// The line says that it was copied from another conversation.
    pub is_copy: bool,
}

/// Visits the lines of a conversation and of its subagents that bear on its cost.
pub(super) fn billed_lines(
    transcript: Option<&Path>,
    subagents: &[Subagent],
    mut visit: impl FnMut(BilledLine),
) -> io::Result<()> {
    // The ends of `usage`, `cost-state`, `turn_duration` and `compact_boundary`.
    static MARKS: LazyLock<Regex> =
        LazyLock::new(|| reader::any_of(["usage\"", "-state\"", "_duration\"", "_boundary\""]));
    let id = transcript.and_then(records::conversation_id);
    for file in transcript.into_iter().chain(subagents.iter().map(|subagent| &*subagent.file)) {
        let is_subagent = Some(file) != transcript;
        let mut reader = Reader::open(file)?;
        let modified = milliseconds(reader.metadata().modified()?);
        let mut last_time = None;
        reader.for_each(&*MARKS, |line| {
            last_time = line.time().map(milliseconds).or(last_time);
            let is_delegated = is_subagent || line.is_sidechain;
            let time = match line.kind {
                LineKind::Assistant if line.is_reply() => last_time.unwrap_or(modified),
                LineKind::TurnDuration | LineKind::Compaction if !is_delegated => last_time.unwrap_or(modified),
                LineKind::Cost if !is_delegated && line.is_record() => last_time.unwrap_or(line.cost.started),
                _ => return,
            };
            let names_another = line.conversation.zip(id).is_some_and(|(named, id)| named.0 != id.as_bytes());
            let is_copy = line.is_reply() && (line.is_branched || (names_another && !is_delegated));
            visit(BilledLine { line, time, is_delegated, is_copy });
        })?;
    }
    Ok(())
}

/// Builds a [`Spending`] line by line.
#[derive(Default)]
struct SpendingBuilder {
    spending: Spending,
    /// The conversation's own events, in order.
    own: Vec<UsageEvent>,
    /// Each record, with the number of `own` events before it.
    records: Vec<(usize, CostRecord)>,
    /// The subagents' calls, each with its reply's id.
    delegated: Vec<(UsageEvent, Option<NonZeroU64>)>,
    /// Where the event with each key is kept.
    known: HashMap<NonZeroU64, EventIndex>,
    /// How many of the conversation's own calls have each reply id.
    calls_by_id: HashMap<NonZeroU64, u32>,
    previous: Option<PreviousLine>,
}

enum EventIndex {
    Own(usize),
    Delegated(usize),
}

/// What it takes to tell whether the next line is of the same reply.
struct PreviousLine {
    key: NonZeroU64,
    id: NonZeroU64,
    /// The line's uuid and its parent's. The next line of the reply has one of them as its parent.
    links: [Option<NonZeroU64>; 2],
    /// The tokens sent, if the line calls a tool. The result may then come between two lines of the reply.
    sent_for_a_tool: Option<Tokens>,
}

impl SpendingBuilder {
    fn add(&mut self, billed: &BilledLine) {
        let BilledLine { line, time, .. } = billed;
        self.spending.has_copies |= billed.is_copy;
        match line.kind {
            LineKind::Assistant => {
                let key = self.key_of_call(line, *time);
                for (index, advice) in line.reply.advice().enumerate() {
                    self.call(fingerprint((key, index)), advice.model, billed).raise_to(advice.tokens);
                }
                let is_new = !self.known.contains_key(&key);
                if let Some(id) = line.reply.id
                    && is_new
                    && !billed.is_delegated
                {
                    *self.calls_by_id.entry(fingerprint(id)).or_default() += 1;
                }
                self.call(key, line.reply.model, billed).raise_to(line.reply.tokens);
            }
            LineKind::Cost => self.add_record(line, *time),
            _ => self.add_boundary(line, *time),
        }
    }

    /// The call with this key, which is added if it is new.
    fn call(&mut self, key: NonZeroU64, model: Escaped, billed: &BilledLine) -> &mut UsageEvent {
        match self.known.get(&key) {
            Some(&EventIndex::Delegated(index)) => &mut self.delegated[index].0,
            Some(&EventIndex::Own(index)) => &mut self.own[index],
            None => {
                let (model, branch) = (self.model_index(model), self.branch_index(&billed.line));
                let event = UsageEvent { key, time: billed.time, counts: [0; 4], milliseconds: 0, model, branch };
                if billed.is_delegated {
                    self.known.insert(key, EventIndex::Delegated(self.delegated.len()));
                    &mut self.delegated.push_mut((event, billed.line.reply.id.map(fingerprint))).0
                } else {
                    self.known.insert(key, EventIndex::Own(self.own.len()));
                    self.own.push_mut(event)
                }
            }
        }
    }

    /// Some gateways give every reply one id and no request an id. There, the time tells calls apart.
    fn key_of_call(&mut self, line: &TranscriptLine, time: i64) -> NonZeroU64 {
        let Some(id) = line.reply.id.map(fingerprint) else { return fingerprint((line.uuid, time)) };
        if let Some(request) = line.reply.request {
            return fingerprint((id, request));
        }
        let parent = line.parent.flatten().map(fingerprint);
        let sent = Tokens { output: 0, ..line.reply.tokens };
        let is_same_reply = |previous: &PreviousLine| {
            previous.id == id
                && (parent.is_none() || previous.links.contains(&parent) || previous.sent_for_a_tool == Some(sent))
        };
        let key =
            self.previous.take().filter(is_same_reply).map_or_else(|| fingerprint((id, time)), |previous| previous.key);
        let sent_for_a_tool = line.calls().next().is_some().then_some(sent);
        self.previous = Some(PreviousLine { key, id, links: [line.uuid.map(fingerprint), parent], sent_for_a_tool });
        key
    }

    /// Adds the end of a turn, or a compaction.
    fn add_boundary(&mut self, line: &TranscriptLine, time: i64) {
        let key = fingerprint((line.uuid, time, line.milliseconds));
        if !self.known.contains_key(&key) {
            self.known.insert(key, EventIndex::Own(self.own.len()));
            let model =
                self.own.last().map(|event| event.model).unwrap_or_else(|| self.model_index(Escaped::default()));
            let milliseconds = line.milliseconds.try_into().unwrap_or(u32::MAX);
            let branch = self.branch_index(line);
            self.own.push(UsageEvent { key, time, counts: [0; 4], milliseconds, model, branch });
        }
    }

    fn add_record(&mut self, line: &TranscriptLine, time: i64) {
        let mut models = Vec::<ModelCost>::new();
        for &(name, tokens, dollars) in &line.cost.models {
            let model = without_variant(&name.decode()).to_owned();
            let nanodollars = (dollars * 1e9).round() as u64;
            match models.iter_mut().find(|it| it.model == model) {
                Some(same) => {
                    same.tokens += tokens;
                    same.nanodollars = same.nanodollars.saturating_add(nanodollars);
                }
                None => models.push(ModelCost { model, tokens, nanodollars }),
            }
        }
        let started = line.cost.started;
        let follows = self.own.last().map(|event| event.key);
        let record = CostRecord {
            branch: self.own.last().map(|event| event.branch).unwrap_or_else(|| self.branch_index(line)),
            key: fingerprint((started, &models, follows)),
            follows,
            started,
            open_for: line.milliseconds.try_into().unwrap_or(i64::MAX),
            time,
            models,
            has_unknown_price: line.cost.has_unknown_price,
        };
        self.records.push((self.own.len(), record));
    }

    fn model_index(&mut self, name: Escaped) -> u32 {
        index_in(&mut self.spending.models, without_variant(&name.decode()))
    }

    fn branch_index(&mut self, line: &TranscriptLine) -> u32 {
        index_in(&mut self.spending.branches, &line.branch.unwrap_or_default().decode())
    }

    /// Cuts the events at the records, and puts each subagent's call in the run that was under way at its time.
    fn finish(self) -> Spending {
        let mut runs = Vec::new();
        let mut own = self.own.into_iter();
        let mut taken = 0;
        for (end, record) in self.records {
            runs.push(EventsBeforeTotal { events: own.by_ref().take(end - taken).collect(), record: Some(record) });
            taken = end;
        }
        runs.push(EventsBeforeTotal { events: own.collect(), record: None });

        let starts: Vec<_> = runs.iter().map(|run| run.events.first().map(|event| event.time)).collect();
        for (event, id) in self.delegated {
            // `/btw` begins its transcript with the conversation's last reply, as if it were a new request.
            if id.is_none_or(|id| self.calls_by_id.get(&id) != Some(&1)) {
                let current_run = starts.iter().rposition(|start| start.is_some_and(|start| start <= event.time));
                runs[current_run.unwrap_or(0)].events.push(event);
            }
        }
        for run in &mut runs {
            run.events.sort_by_key(|event| event.time);
            run.events.shrink_to_fit();
        }
        Spending { runs, ..self.spending }
    }
}

/// The place of `name` in `names`, to which it is added if it is new.
fn index_in(names: &mut Vec<String>, name: &str) -> u32 {
    let index = names.iter().position(|known| known == name).unwrap_or(names.len());
    if index == names.len() {
        names.push(name.into());
    }
    index as u32
}

/// A total is kept under the name that was asked for, such as `claude-opus-5[1m]`, and a reply leaves the brackets out.
fn without_variant(model: &str) -> &str {
    model.split_once('[').map_or(model, |(name, _)| name)
}

fn milliseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
