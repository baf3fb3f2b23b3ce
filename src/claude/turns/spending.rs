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
use crate::claude::reader::{self, LineKind, Reader, Tokens, TranscriptLine, fingerprint};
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
    /// Some lines say that they were copied from another conversation. Not every copied line says so.
    pub has_copies: bool,
}

impl Spending {
    /// Each call counts once, however many lines repeat it.
    pub fn of(transcript: &Path, subagents: &[Subagent]) -> io::Result<Self> {
        let mut builder = SpendingBuilder { id: records::conversation_id(transcript), ..SpendingBuilder::default() };
        builder.read(transcript, FileOf::Conversation)?;
        for subagent in subagents {
            builder.read(&subagent.file, FileOf::Subagent)?;
        }
        Ok(builder.finish())
    }

    pub fn records(&self) -> impl Iterator<Item = &CostRecord> {
        self.runs.iter().filter_map(|run| run.record.as_ref())
    }

    pub fn events(&self) -> impl DoubleEndedIterator<Item = &UsageEvent> {
        self.runs.iter().flat_map(|run| &run.events)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum FileOf {
    Conversation,
    Subagent,
}

/// Builds a [`Spending`] line by line.
#[derive(Default)]
struct SpendingBuilder<'a> {
    id: Option<&'a str>,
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

impl SpendingBuilder<'_> {
    fn read(&mut self, file: &Path, file_of: FileOf) -> io::Result<()> {
        // The ends of `usage`, `cost-state`, `turn_duration` and `compact_boundary`.
        static MARKS: LazyLock<Regex> =
            LazyLock::new(|| reader::any_of(["usage\"", "-state\"", "_duration\"", "_boundary\""]));
        let mut reader = Reader::open(file)?;
        let modified = milliseconds(reader.metadata().modified()?);
        let mut last_time = None;
        self.previous = None;
        reader.for_each(&*MARKS, |line| {
            last_time = line.time().map(milliseconds).or(last_time);
            let time = last_time.unwrap_or(modified);
            let is_delegated = file_of == FileOf::Subagent || line.is_sidechain;
            match line.kind {
                LineKind::Assistant if line.is_reply() => self.add_call(&line, time, is_delegated),
                LineKind::TurnDuration | LineKind::Compaction if !is_delegated => self.add_boundary(&line, time),
                LineKind::Cost if !is_delegated && line.is_record() => self.add_record(&line, last_time),
                _ => {}
            }
        })
    }

    fn add_call(&mut self, line: &TranscriptLine, time: i64, is_delegated: bool) {
        let names_another_conversation =
            line.conversation.zip(self.id).is_some_and(|(named, id)| named.0 != id.as_bytes());
        self.spending.has_copies |= line.is_branched || (names_another_conversation && !is_delegated);
        let key = self.key_of_call(line, time);
        let event = match self.known.get(&key) {
            Some(&EventIndex::Delegated(index)) => &mut self.delegated[index].0,
            Some(&EventIndex::Own(index)) => &mut self.own[index],
            None => {
                let model = self.model_index(&line.reply.model.decode());
                let event = UsageEvent { key, time, counts: [0; 4], milliseconds: 0, model };
                let id = line.reply.id.map(fingerprint);
                if is_delegated {
                    self.known.insert(key, EventIndex::Delegated(self.delegated.len()));
                    &mut self.delegated.push_mut((event, id)).0
                } else {
                    if let Some(id) = id {
                        *self.calls_by_id.entry(id).or_default() += 1;
                    }
                    self.known.insert(key, EventIndex::Own(self.own.len()));
                    self.own.push_mut(event)
                }
            }
        };
        event.raise_to(line.reply.tokens);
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
            let model = self.own.last().map(|event| event.model).unwrap_or_else(|| self.model_index(""));
            let milliseconds = line.milliseconds.try_into().unwrap_or(u32::MAX);
            self.own.push(UsageEvent { key, time, counts: [0; 4], milliseconds, model });
        }
    }

    fn add_record(&mut self, line: &TranscriptLine, last_time: Option<i64>) {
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
            key: fingerprint((started, &models, follows)),
            follows,
            started,
            open_for: line.milliseconds.try_into().unwrap_or(i64::MAX),
            time: last_time.unwrap_or(started),
            models,
            has_unknown_price: line.cost.has_unknown_price,
        };
        self.records.push((self.own.len(), record));
    }

    fn model_index(&mut self, name: &str) -> u32 {
        let name = without_variant(name);
        let models = &mut self.spending.models;
        let index = models.iter().position(|known| known == name).unwrap_or(models.len());
        if index == models.len() {
            models.push(name.into());
        }
        index as u32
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

/// A total is kept under the name that was asked for, such as `claude-opus-5[1m]`, and a reply leaves the brackets out.
fn without_variant(model: &str) -> &str {
    model.split_once('[').map_or(model, |(name, _)| name)
}

fn milliseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
