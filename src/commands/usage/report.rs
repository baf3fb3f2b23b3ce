//! The sums of `--usage`.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::gather::BilledConversation;
use super::ledger::{self, Charge};
use crate::catalog::Sweep;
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
    Branch,
    Model,
    Day,
    Month,
    Conversation,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum GroupKey<'a> {
    Project(&'a Path),
    Rule(Option<&'a Path>),
    Branch(String),
    Model(String),
    Day(Date),
    /// The month's first day.
    Month(Date),
    Conversation(&'a str),
}

#[derive(Default)]
pub struct CostSum<'a> {
    /// A transcript of each conversation that still has one, by the conversation's id.
    pub conversations: HashMap<&'a str, Option<&'a Path>>,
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
        conversations: &'a [BilledConversation],
        finder: &SubagentFinder,
        grouping: Grouping,
        period: &Range<Timestamp>,
        zone: &TimeZone,
    ) -> Self {
        let mut report = Self::default();
        let (billed_to, files) = report.read(conversations, finder);
        ledger::charges(&files, |charge| {
            let billed = billed_to[charge.file];
            if !billed.is_wanted {
                return;
            }
            let time = Timestamp::from_millisecond(charge.time).unwrap_or_default();
            report.oldest = Some(report.oldest.map_or(time, |oldest| oldest.min(time)));
            if !period.contains(&time) {
                return;
            }
            let key = match grouping {
                Grouping::Project => GroupKey::Project(&billed.root),
                Grouping::Rule => GroupKey::Rule(billed.rule.as_deref()),
                Grouping::Branch => GroupKey::Branch(charge.branch.into()),
                Grouping::Model => GroupKey::Model(charge.model.into()),
                Grouping::Day => GroupKey::Day(zone.to_datetime(time).date()),
                Grouping::Month => GroupKey::Month(zone.to_datetime(time).date().first_of_month()),
                Grouping::Conversation => GroupKey::Conversation(&billed.id),
            };
            report.groups.entry(key).or_default().add(billed, &charge);
            report.total.add(billed, &charge);
            report.has_doubtful_prices |= charge.is_price_doubtful;
        });
        report
    }

    /// How long Claude keeps a conversation that has no receipt, if `period` reaches back further. A period with no
    /// start does so only once the history is about that old.
    pub fn swept_after(
        &self,
        conversations: &[BilledConversation],
        store: &Store,
        period: &Range<Timestamp>,
    ) -> Option<Duration> {
        let wanted = || conversations.iter().filter(|billed| billed.is_wanted);
        let bases: HashMap<_, _> = wanted().flat_map(|billed| &billed.only_in).map(|it| (it.dir(), it)).collect();
        let sweep = match bases.into_values().map(Sweep::of).min_by_key(|sweep| sweep.after) {
            Some(shortest) => shortest,
            None if wanted().next().is_some() => return None,
            None => Sweep::of(&Base::default_in(&store.home)),
        };
        let time = |time: Timestamp| SystemTime::try_from(time).unwrap_or(store.now);
        let is_swept = |bound| store.now.duration_since(time(bound)).is_ok_and(|age| age > sweep.after);
        let reaches_back = if period.start == Timestamp::MIN {
            is_swept(period.end) || self.oldest.is_some_and(|it| sweep.threatens(time(it), store.now))
        } else {
            is_swept(period.start)
        };
        reaches_back.then_some(sweep.after)
    }

    /// What each transcript and receipt spent, with its conversation. A file that cannot be read is noted.
    fn read(
        &mut self,
        conversations: &'a [BilledConversation],
        finder: &SubagentFinder,
    ) -> (Vec<&'a BilledConversation>, Vec<Spending>) {
        let read = |billed: &BilledConversation| {
            let of_transcript =
                |file: &Path| Spending::of(Some(file), &[finder.of(file)?, billed.orphans.clone()].concat());
            let mut all: Vec<_> = billed.transcripts.iter().map(|transcript| of_transcript(&transcript.file)).collect();
            all.extend(billed.receipts.iter().map(|receipt| Spending::of(Some(receipt), &billed.orphans)));
            if all.is_empty() {
                all.push(Spending::of(None, &billed.orphans));
            }
            all
        };
        let mut files = Vec::new();
        for (billed, results) in conversations.iter().zip(workers::map(conversations, read)) {
            for result in results {
                match result.optional() {
                    Ok(spending) => files.extend(spending.map(|spending| (billed, spending))),
                    Err(e) => self.errors.push(e),
                }
            }
        }
        files.into_iter().unzip()
    }
}

impl<'a> CostSum<'a> {
    fn add(&mut self, billed: &'a BilledConversation, charge: &Charge) {
        self.conversations.insert(&billed.id, billed.transcripts.first().map(|transcript| &*transcript.file));
        self.tokens += charge.tokens;
        match charge.nanodollars {
            Some(price) => self.nanodollars = self.nanodollars.saturating_add(price),
            None => self.unpriced_tokens = self.unpriced_tokens.saturating_add(charge.tokens.total()),
        }
        self.active_milliseconds += charge.active_milliseconds;
    }
}
