//! The sums of `--usage`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::gather::BilledConversation;
use super::ledger::{self, Charge};
use crate::catalog::{self, Sweep};
use crate::claude::entries::PROJECTS;
use crate::claude::reader::Tokens;
use crate::claude::turns::{Spending, SubagentFinder};
use crate::claude::{Base, folder};
use crate::os::fs::Optional;
use crate::os::workers;
use crate::ownership::{Projects, Survey};
use crate::store::{Instance, receipts};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Grouping {
    Project,
    Rule,
    Branch,
    Model,
    Day,
    Month,
    Conversation,
    /// For the file that `--uninstall` leaves.
    #[value(skip)]
    ProjectAndMonth,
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
    ProjectAndMonth(&'a Path, Date),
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
            if !billed.payer.is_wanted {
                return;
            }
            let time = Timestamp::from_millisecond(charge.time).unwrap_or_default();
            report.oldest = Some(report.oldest.map_or(time, |oldest| oldest.min(time)));
            if !period.contains(&time) {
                return;
            }
            let day = || zone.to_datetime(time).date();
            let key = match grouping {
                Grouping::Project => GroupKey::Project(&billed.payer.root),
                Grouping::Rule => GroupKey::Rule(billed.payer.rule.as_deref()),
                Grouping::Branch => GroupKey::Branch(charge.branch.into()),
                Grouping::Model => GroupKey::Model(charge.model.into()),
                Grouping::Day => GroupKey::Day(day()),
                Grouping::Month => GroupKey::Month(day().first_of_month()),
                Grouping::Conversation => GroupKey::Conversation(&billed.id),
                Grouping::ProjectAndMonth => GroupKey::ProjectAndMonth(&billed.payer.root, day().first_of_month()),
            };
            report.groups.entry(key).or_default().add(billed, &charge);
            report.total.add(billed, &charge);
            report.has_doubtful_prices |= charge.is_price_doubtful;
        });
        report
    }

    /// How long Claude keeps a conversation, if it may have deleted one of `period` that had no receipt. A period with
    /// no start counts only once a conversation without a receipt is at stake.
    pub fn swept_after(
        &self,
        conversations: &[BilledConversation],
        survey: &Survey,
        projects: &Projects,
        period: &Range<Timestamp>,
    ) -> Option<Duration> {
        let store = survey.ws.store;
        let wanted = conversations.iter().filter(|billed| billed.payer.is_wanted);
        let without_receipts: BTreeSet<_> = wanted.filter_map(|billed| billed.only_in.as_ref()).collect();
        let mut bases: BTreeSet<_> = survey.current().map(Instance::base).chain(without_receipts.clone()).collect();
        let default = Base::default_in(&store.home);
        if bases.is_empty() {
            bases.insert(&default);
        }
        let receipts_begun = survey.current().filter_map(|it| receipts::kept_since(&it.dir)).min().unwrap_or(store.now);
        let time = |time: Timestamp| SystemTime::try_from(time).unwrap_or(store.now);
        let bound = time(if period.start == Timestamp::MIN { period.end } else { period.start });
        let may_have_swept = |base: &Base| {
            let sweep = Sweep::of(base);
            let is_short = if without_receipts.contains(base) {
                let is_threatened = self.oldest.is_some_and(|it| sweep.threatens(time(it), store.now));
                !sweep.keeps(bound, store.now) || (period.start == Timestamp::MIN && is_threatened)
            } else {
                !sweep.keeps(bound, receipts_begun.max(last_change(base, projects)))
            };
            is_short.then_some(sweep.after)
        };
        bases.into_iter().filter_map(may_have_swept).min()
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

/// When plain Claude may last have deleted a conversation of these projects. Only the times of the folders tell.
fn last_change(base: &Base, projects: &Projects) -> SystemTime {
    let is_theirs = |name: &str| projects.path().is_none_or(|path| folder::is_under(name, &folder::stem(path)));
    // The listing of transcripts has noted what cannot be read.
    let folders = catalog::folders(base.dir(), is_theirs).unwrap_or_default();
    let changed = |dir: PathBuf| dir.metadata().and_then(|it| it.modified()).ok();
    folders.into_iter().chain([base.dir().join(PROJECTS)]).filter_map(changed).max().unwrap_or(UNIX_EPOCH)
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
