//! Gathering a transcript's [`Spending`], in which each call counts once however many lines repeat it.

use std::collections::HashMap;
use std::io;
use std::num::NonZeroU64;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{SystemTime, UNIX_EPOCH};

use super::line::{LineKind, TranscriptLine, fingerprint};
use super::marks::Marks;
use super::spending::{CostRecord, ModelCost, Spending, Stretch, Work};
use super::subagents::Subagent;
use super::tokens::Tokens;
use crate::claude::records;
use crate::os::lines::Lines;

pub fn spending(transcript: &Path, subagents: &[Subagent]) -> io::Result<Spending> {
    let mut reader = SpendingReader { id: records::conversation_id(transcript), ..SpendingReader::default() };
    reader.read(transcript, false)?;
    for subagent in subagents {
        reader.read(&subagent.file, true)?;
    }
    Ok(reader.finish())
}

#[derive(Default)]
struct SpendingReader<'a> {
    id: Option<&'a str>,
    spending: Spending,
    /// The conversation's own work, in order.
    own: Vec<Work>,
    /// Each with how much of `own` comes before it.
    records: Vec<(usize, CostRecord)>,
    /// The subagents' calls, each with its reply's id.
    delegated: Vec<(Work, Option<NonZeroU64>)>,
    /// Where the work with each key is kept.
    known: HashMap<NonZeroU64, WorkIndex>,
    /// How many of the conversation's own calls have each reply id.
    calls_by_id: HashMap<NonZeroU64, u32>,
    previous: Option<PreviousLine>,
}

enum WorkIndex {
    Own(usize),
    Delegated(usize),
}

/// What it takes to tell whether the next line is of the same reply.
struct PreviousLine {
    key: NonZeroU64,
    id: NonZeroU64,
    links: [Option<NonZeroU64>; 2],
    /// The tokens sent, if it calls a tool. The result may then come between two lines of the reply.
    sent_for_a_tool: Option<Tokens>,
}

impl SpendingReader<'_> {
    fn read(&mut self, file: &Path, is_a_subagents: bool) -> io::Result<()> {
        // The ends of `usage`, `cost-state`, `turn_duration` and `compact_boundary`.
        static MARKS: LazyLock<Marks> =
            LazyLock::new(|| Marks::any_of(["usage\"", "-state\"", "_duration\"", "_boundary\""]));
        let mut lines = Lines::open(file)?;
        let modified = milliseconds(lines.metadata.modified()?);
        let mut last_time = None;
        self.previous = None;
        while let Some(block) = lines.read_block()? {
            for line in MARKS.lines(block).map(TranscriptLine::read) {
                last_time = line.time().map(milliseconds).or(last_time);
                let time = last_time.unwrap_or(modified);
                let is_delegated = is_a_subagents || line.is_sidechain;
                match line.kind {
                    LineKind::Assistant if line.is_a_reply() => self.add_call(&line, time, is_delegated),
                    LineKind::TurnDuration | LineKind::Compaction if !is_delegated => self.add_mark(&line, time),
                    LineKind::Cost if !is_delegated && !line.is_torn => self.add_record(&line, last_time),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn add_call(&mut self, line: &TranscriptLine, time: i64, is_delegated: bool) {
        let is_anothers = line.conversation.zip(self.id).is_some_and(|(named, id)| named.0 != id.as_bytes());
        self.spending.has_copies |= line.is_branched || (is_anothers && !is_delegated);
        let key = self.key_of_call(line, time);
        let work = match self.known.get(&key) {
            Some(&WorkIndex::Delegated(index)) => &mut self.delegated[index].0,
            Some(&WorkIndex::Own(index)) => &mut self.own[index],
            None => {
                let work =
                    Work { key, time, counts: [0; 4], milliseconds: 0, model: self.model(&line.reply.model.decode()) };
                let id = line.reply.id.map(fingerprint);
                if is_delegated {
                    self.known.insert(key, WorkIndex::Delegated(self.delegated.len()));
                    &mut self.delegated.push_mut((work, id)).0
                } else {
                    if let Some(id) = id {
                        *self.calls_by_id.entry(id).or_default() += 1;
                    }
                    self.known.insert(key, WorkIndex::Own(self.own.len()));
                    self.own.push_mut(work)
                }
            }
        };
        work.raise_to(line.reply.tokens);
    }

    /// Some gateways give every reply one id and no request an id. There, the time tells calls apart.
    fn key_of_call(&mut self, line: &TranscriptLine, time: i64) -> NonZeroU64 {
        let Some(id) = line.reply.id.map(fingerprint) else { return fingerprint((line.uuid, time)) };
        if let Some(request) = line.reply.request {
            return fingerprint((id, request));
        }
        let parent = line.parent.flatten().map(fingerprint);
        let sent = Tokens { output: 0, ..line.reply.tokens };
        let goes_on = |previous: &PreviousLine| {
            previous.id == id
                && (parent.is_none() || previous.links.contains(&parent) || previous.sent_for_a_tool == Some(sent))
        };
        let key = self.previous.take().filter(goes_on).map_or_else(|| fingerprint((id, time)), |previous| previous.key);
        let sent_for_a_tool = line.calls_a_tool().then_some(sent);
        self.previous = Some(PreviousLine { key, id, links: [line.uuid.map(fingerprint), parent], sent_for_a_tool });
        key
    }

    fn add_mark(&mut self, line: &TranscriptLine, time: i64) {
        let key = fingerprint((line.uuid, time, line.milliseconds));
        if !self.known.contains_key(&key) {
            self.known.insert(key, WorkIndex::Own(self.own.len()));
            let model = self.own.last().map(|work| work.model).unwrap_or_else(|| self.model(""));
            let milliseconds = line.milliseconds.try_into().unwrap_or(u32::MAX);
            self.own.push(Work { key, time, counts: [0; 4], milliseconds, model });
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
        let follows = self.own.last().map(|work| work.key);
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

    fn model(&mut self, name: &str) -> u32 {
        let name = without_variant(name);
        let models = &mut self.spending.models;
        let index = models.iter().position(|known| known == name).unwrap_or(models.len());
        if index == models.len() {
            models.push(name.into());
        }
        index as u32
    }

    fn finish(self) -> Spending {
        let mut stretches = Vec::new();
        let mut own = self.own.into_iter();
        let mut taken = 0;
        for (end, record) in self.records {
            stretches.push(Stretch { work: own.by_ref().take(end - taken).collect(), record: Some(record) });
            taken = end;
        }
        stretches.push(Stretch { work: own.collect(), record: None });

        let starts: Vec<_> = stretches.iter().map(|stretch| stretch.work.first().map(|work| work.time)).collect();
        for (work, id) in self.delegated {
            // `/btw` begins its transcript with the conversation's last reply, as if it were a new request.
            if id.is_none_or(|id| self.calls_by_id.get(&id) != Some(&1)) {
                let under_way = starts.iter().rposition(|start| start.is_some_and(|start| start <= work.time));
                stretches[under_way.unwrap_or(0)].work.push(work);
            }
        }
        for stretch in &mut stretches {
            stretch.work.sort_by_key(|work| work.time);
            stretch.work.shrink_to_fit();
        }
        Spending { stretches, ..self.spending }
    }
}

/// A total is kept under the name that was asked for, such as `claude-opus-5[1m]`, and a reply leaves the brackets out.
fn without_variant(model: &str) -> &str {
    model.split_once('[').map_or(model, |(name, _)| name)
}

fn milliseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
