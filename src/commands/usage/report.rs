//! The sums of `--usage`.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::gather::BilledTranscript;
use super::ledger::{self, Charge};
use crate::catalog::{Place, Sweep};
use crate::claude::Base;
use crate::claude::reader::Tokens;
use crate::claude::turns::{Spending, SubagentFinder};
use crate::os::fs::Optional;
use crate::os::workers;
use crate::store::Store;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Grouping {
    Project,
    Rule,
    Model,
    Day,
    Month,
    Conversation,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum GroupKey<'a> {
    Project(&'a Path),
    Rule(Option<&'a Path>),
    Model(String),
    Day(Date),
    /// The month's first day.
    Month(Date),
    Conversation(&'a str),
}

#[derive(Default)]
pub struct CostSum<'a> {
    /// One file of each conversation, by the conversation's id.
    pub conversations: HashMap<&'a str, &'a Path>,
    pub tokens: Tokens,
    pub nanodollars: u64,
    pub unpriced_tokens: u64,
    pub active_milliseconds: u64,
}

#[derive(Default)]
pub struct CostReport<'a> {
    pub groups: BTreeMap<GroupKey<'a>, CostSum<'a>>,
    pub total: CostSum<'a>,
    /// The time of the first call, in the period or not.
    oldest: Option<Timestamp>,
    /// Claude had to guess the price of some model.
    pub has_doubtful_prices: bool,
    pub errors: Vec<io::Error>,
}

impl<'a> CostReport<'a> {
    pub fn of(
        transcripts: &'a [BilledTranscript],
        grouping: Grouping,
        period: &Range<Timestamp>,
        zone: &TimeZone,
    ) -> Self {
        let mut report = Self::default();
        let files = report.read(transcripts);
        let ids: Vec<_> = transcripts.iter().map(|billed| billed.version.transcript.id().unwrap_or_default()).collect();
        ledger::charges(&files, |charge| {
            let billed = &transcripts[charge.file];
            if !billed.is_wanted {
                return;
            }
            let time = Timestamp::from_millisecond(charge.time).unwrap_or_default();
            report.oldest = Some(report.oldest.map_or(time, |oldest| oldest.min(time)));
            if !period.contains(&time) {
                return;
            }
            let id = ids[charge.file];
            let file = &billed.version.transcript.file;
            let key = match grouping {
                Grouping::Project => GroupKey::Project(&billed.root),
                Grouping::Rule => GroupKey::Rule(billed.rule.as_deref()),
                Grouping::Model => GroupKey::Model(charge.model.into()),
                Grouping::Day => GroupKey::Day(zone.to_datetime(time).date()),
                Grouping::Month => GroupKey::Month(zone.to_datetime(time).date().first_of_month()),
                Grouping::Conversation => GroupKey::Conversation(id),
            };
            report.groups.entry(key).or_default().add(id, file, &charge);
            report.total.add(id, file, &charge);
            report.has_doubtful_prices |= charge.is_price_doubtful;
        });
        report
    }

    /// How long Claude keeps a conversation, if `period` reaches back further. A period with no start does so only once
    /// the history is about that old.
    pub fn swept_after(
        &self,
        transcripts: &[BilledTranscript],
        store: &Store,
        period: &Range<Timestamp>,
    ) -> Option<Duration> {
        let base_of = |billed: &BilledTranscript| match &*billed.version.place {
            Place::Instance(instance) => instance.record.key.base.clone(),
            Place::Base(key) => key.base.clone(),
        };
        let bases = transcripts.iter().filter(|billed| billed.is_wanted).map(base_of);
        let bases: HashMap<_, _> = bases.map(|base| (base.dir().to_owned(), base)).collect();
        let shortest = bases.values().map(Sweep::of).min_by_key(|sweep| sweep.after);
        let sweep = shortest.unwrap_or_else(|| Sweep::of(&Base::default_in(&store.home)));
        let time = |time: Timestamp| SystemTime::try_from(time).unwrap_or(store.now);
        let is_swept = |bound| store.now.duration_since(time(bound)).is_ok_and(|age| age > sweep.after);
        let reaches_back = if period.start == Timestamp::MIN {
            is_swept(period.end) || self.oldest.is_some_and(|it| sweep.threatens(time(it), store.now))
        } else {
            is_swept(period.start)
        };
        reaches_back.then_some(sweep.after)
    }

    /// What each transcript spent. A file that cannot be read is noted, and has spent nothing.
    fn read(&mut self, transcripts: &[BilledTranscript]) -> Vec<Spending> {
        let subagents = SubagentFinder::default();
        let read = |file: &Path| Spending::of(file, &subagents.of(file)?);
        let mut files = Vec::new();
        for spending in workers::map(transcripts, |billed| read(&billed.version.transcript.file).optional()) {
            match spending {
                Ok(spending) => files.push(spending.unwrap_or_default()),
                Err(e) => {
                    self.errors.push(e);
                    files.push(Spending::default());
                }
            }
        }
        files
    }
}

impl<'a> CostSum<'a> {
    fn add(&mut self, id: &'a str, file: &'a Path, charge: &Charge) {
        self.conversations.insert(id, file);
        self.tokens += charge.tokens;
        match charge.nanodollars {
            Some(price) => self.nanodollars = self.nanodollars.saturating_add(price),
            None => self.unpriced_tokens = self.unpriced_tokens.saturating_add(charge.tokens.total()),
        }
        self.active_milliseconds += charge.active_milliseconds;
    }
}
