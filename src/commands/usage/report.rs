//! The sums of `--usage`.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::ledger::{self, Charge};
use crate::catalog::Sweep;
use crate::catalog::{Place, Version};
use crate::claude::Base;
use crate::claude::turns::{self, Spending, SubagentFinder, Tokens};
use crate::os::fs::Optional;
use crate::os::workers;
use crate::store::Store;

/// One file of a conversation, and whose it is.
pub struct Spender {
    pub version: Version,
    pub root: PathBuf,
    /// The path of the deepest rule that covers the project.
    pub rule: Option<PathBuf>,
    /// The others are read too, since a call may have been theirs before it was copied.
    pub is_wanted: bool,
}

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
    /// Its first day.
    Month(Date),
    Conversation(&'a str),
}

#[derive(Default)]
pub struct CostSum<'a> {
    /// A file of each, by its id.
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
    /// Claude did not know the price of some model that it priced.
    pub has_doubtful_prices: bool,
    pub errors: Vec<io::Error>,
}

impl<'a> CostReport<'a> {
    pub fn of(spenders: &'a [Spender], grouping: Grouping, period: &Range<Timestamp>, zone: &TimeZone) -> Self {
        let mut report = Self::default();
        let files = report.read(spenders);
        let ids: Vec<_> = spenders.iter().map(|spender| spender.version.transcript.id().unwrap_or_default()).collect();
        ledger::charges(&files, |charge| {
            let spender = &spenders[charge.file];
            if !spender.is_wanted {
                return;
            }
            let time = Timestamp::from_millisecond(charge.time).unwrap_or_default();
            report.oldest = Some(report.oldest.map_or(time, |oldest| oldest.min(time)));
            if !period.contains(&time) {
                return;
            }
            let id = ids[charge.file];
            let file = &spender.version.transcript.file;
            let key = match grouping {
                Grouping::Project => GroupKey::Project(&spender.root),
                Grouping::Rule => GroupKey::Rule(spender.rule.as_deref()),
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
    pub fn swept_after(&self, spenders: &[Spender], store: &Store, period: &Range<Timestamp>) -> Option<Duration> {
        let base_of = |spender: &'_ Spender| match &*spender.version.place {
            Place::Instance(instance) => instance.record.key.base.clone(),
            Place::Base(key) => key.base.clone(),
        };
        let bases = spenders.iter().filter(|spender| spender.is_wanted).map(base_of);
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

    /// One for each spender. A file that cannot be read has spent nothing.
    fn read(&mut self, spenders: &[Spender]) -> Vec<Spending> {
        let subagents = SubagentFinder::default();
        let read = |file: &Path| turns::spending(file, &subagents.of(file)?);
        let mut files = Vec::new();
        for spending in workers::map(spenders, |spender| read(&spender.version.transcript.file).optional()) {
            files.push(spending.map_err(|e| self.errors.push(e)).ok().flatten().unwrap_or_default());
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
