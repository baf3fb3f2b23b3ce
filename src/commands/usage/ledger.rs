//! Counting every call once, though imports, forks and branches copy calls, and resumes and forks go on from a total.

use std::collections::{HashMap, HashSet};
use std::num::NonZeroU64;

use super::increase::Increase;
use crate::claude::turns::{CostRecord, Spending, Tokens, Work};

/// Something to add to a sum.
pub struct Charge<'a> {
    /// The index of the transcript that it is counted in.
    pub file: usize,
    /// In milliseconds since 1970.
    pub time: i64,
    pub model: &'a str,
    pub tokens: Tokens,
    /// `None` if no cost record has a price for the tokens.
    pub nanodollars: Option<u64>,
    pub is_price_doubtful: bool,
    pub active_milliseconds: u64,
}

struct Ledger<'s, F> {
    files: &'s [Spending],
    /// For each key of work or of a record that has been counted, the file that it was counted in.
    counted: HashMap<NonZeroU64, u32>,
    /// The records that have been counted, by when their totals were zero.
    records: HashMap<i64, Vec<&'s CostRecord>>,
    take: F,
}

/// Hands `take` all that the records price, and then the calls that none covers.
pub fn charges(files: &[Spending], take: impl FnMut(Charge)) {
    let keys = files.iter().map(|file| file.work().count() + file.stretches.len()).sum();
    let mut ledger = Ledger { files, counted: HashMap::with_capacity(keys), records: HashMap::new(), take };
    let mut order = Vec::from_iter(0..files.len());
    let first_record = |file: usize| files[file].records().next();
    let last_time = |file: usize| files[file].work().next_back().map(|work| work.time);

    // A fork's first record follows its parent's, from which it goes on.
    order.sort_by_key(|&file| (first_record(file).map(|it| it.time), files[file].has_copies, last_time(file)));
    for &file in &order {
        ledger.count_priced(file);
    }
    // A call that several files have goes to the one that began first.
    order.sort_by_key(|&file| {
        (files[file].has_copies, first_record(file).map(|it| (it.started, it.time)), last_time(file))
    });
    for &file in &order {
        ledger.count_unpriced(file);
    }
}

impl<'s, F: FnMut(Charge)> Ledger<'s, F> {
    fn count_priced(&mut self, file: usize) {
        let spending = &self.files[file];
        let mut pending = Vec::new();
        let mut earlier = Vec::<&CostRecord>::new();
        let mut parent = None;
        for stretch in &spending.stretches {
            let Some(record) = &stretch.record else { break };
            for work in &stretch.work {
                match self.counted.get(&work.key) {
                    Some(&other) => parent = Some(other as usize),
                    None => pending.push(work),
                }
            }
            if self.mark_counted(record.key, file) {
                let resumed = resumed_increase(spending, &earlier, record, &pending);
                if let Some(increase) = resumed.or_else(|| self.first_increase(file, record, parent, &mut pending)) {
                    self.count(file, &increase, &mut pending);
                }
                self.records.entry(record.started).or_default().push(record);
            }
            earlier.push(record);
        }
    }

    /// What a record adds that has none before it in its file. A fork's total includes that of `parent`, the file in
    /// which its last copied work was counted. `None` if that total is lost with a transcript, and so cannot be taken off.
    fn first_increase(
        &self,
        file: usize,
        record: &'s CostRecord,
        parent: Option<usize>,
        pending: &mut Vec<&Work>,
    ) -> Option<Increase<'s>> {
        let (Some(parent), Some(related)) = (parent, self.records.get(&record.started)) else {
            return Some(Increase::from_zero(record));
        };
        let keys_in = |file: usize| HashSet::<_>::from_iter(self.files[file].work().map(|work| work.key));
        let parents_work = keys_in(parent);
        pending.retain(|work| !parents_work.contains(&work.key));
        let forked_by = pending.first().map_or(i64::MAX, |own| own.time);
        let own_tokens = pending.iter().map(|work| work.tokens()).sum();
        let work = keys_in(file);
        // The parent may have gone on since, so the surest sign of a record is that the work before it was copied.
        let candidates = related.iter().filter(|earlier| earlier.time <= forked_by).filter_map(|earlier| {
            let increase = Increase::between(earlier, record)?;
            let unexplained = increase.tokens().checked_sub(own_tokens)?.total();
            let is_copied = earlier.follows.is_some_and(|key| work.contains(&key));
            Some(((!is_copied, unexplained), increase))
        });
        candidates.min_by_key(|(doubt, _)| *doubt).map(|(_, increase)| increase)
    }

    fn count(&mut self, file: usize, increase: &Increase, pending: &mut Vec<&Work>) {
        let covered = increase.cover(&self.files[file], pending);
        let is_price_doubtful = increase.record.has_unknown_price;
        increase.split(&covered, |time, model, tokens, price| {
            if tokens.total() > 0 || price > 0 {
                let nanodollars = Some(price).filter(|&price| price > 0 || !is_price_doubtful);
                (self.take)(Charge {
                    file,
                    time,
                    model,
                    tokens,
                    nanodollars,
                    is_price_doubtful,
                    active_milliseconds: 0,
                });
            }
        });
        for (work, _) in covered {
            self.mark_counted(work.key, file);
            self.charge_without_price(file, work, Tokens::default());
        }
    }

    fn count_unpriced(&mut self, file: usize) {
        for work in self.files[file].work() {
            if self.mark_counted(work.key, file) {
                self.charge_without_price(file, work, work.tokens());
            }
        }
    }

    fn charge_without_price(&mut self, file: usize, work: &Work, tokens: Tokens) {
        if tokens.total() > 0 || work.milliseconds > 0 {
            (self.take)(Charge {
                file,
                time: work.time,
                model: &self.files[file].models[work.model as usize],
                tokens,
                nanodollars: None,
                is_price_doubtful: false,
                active_milliseconds: work.milliseconds.into(),
            });
        }
    }

    /// Returns whether it had not been counted yet.
    fn mark_counted(&mut self, key: NonZeroU64, file: usize) -> bool {
        let known = self.counted.len();
        self.counted.entry(key).or_insert(file as u32);
        self.counted.len() > known
    }
}

/// What a record adds to the one that its window went on from. That is the last one before it, unless another window
/// of the conversation closed meanwhile. So where the last leaves calls out, the one that fits them best is taken.
fn resumed_increase<'s>(
    spending: &Spending,
    earlier: &[&CostRecord],
    record: &'s CostRecord,
    pending: &[&Work],
) -> Option<Increase<'s>> {
    const MOST_WINDOWS_AT_ONCE: usize = 8;
    let mut best: Option<(u64, Increase)> = None;
    for increase in earlier.iter().rev().filter_map(|it| Increase::between(it, record)).take(MOST_WINDOWS_AT_ONCE) {
        let mut left_out = pending.to_vec();
        let covered: Tokens = increase.cover(spending, &mut left_out).iter().map(|(work, _)| work.tokens()).sum();
        let unexplained = increase.tokens().total().saturating_sub(covered.total());
        if best.as_ref().is_none_or(|(least, _)| unexplained < *least) {
            best = Some((unexplained, increase));
        }
        if left_out.is_empty() {
            break;
        }
    }
    best.map(|(_, increase)| increase)
}
