//! Counting every API call once.
//!
//! Two things stand in the way. Imports, forks and branches copy calls into other transcripts. And the cost record that
//! a window writes is a running total, which a resume or a fork goes on from. So the ledger first takes each record's
//! [`Increase`] over the total that it went on from, and then counts the calls that no increase covers, without a price.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::num::NonZeroU64;

use itertools::Itertools;

use super::increase::{Covered, Increase, Share};
use crate::claude::reader::Tokens;
use crate::claude::turns::{CostRecord, EventsBeforeTotal, Spending, UsageEvent};

/// Something to add to a sum.
pub struct Charge<'a> {
    /// The index of the transcript that the charge is counted in.
    pub file: usize,
    /// In milliseconds since 1970.
    pub time: i64,
    pub model: &'a str,
    pub branch: &'a str,
    pub tokens: Tokens,
    /// `None` if no cost record has a price for the tokens.
    pub nanodollars: Option<u64>,
    pub is_price_doubtful: bool,
    pub active_milliseconds: u64,
}

struct Ledger<'s, F> {
    files: &'s [Spending],
    /// By key, the events and records that have been counted, each with the file that it was counted in.
    counted: HashMap<NonZeroU64, u32>,
    /// The records that have been counted, by when their totals were zero.
    records: HashMap<i64, Vec<&'s CostRecord>>,
    take: F,
}

/// Hands `take` all that the records price, and then the calls that none covers.
pub fn charges(files: &[Spending], take: impl FnMut(Charge)) {
    let keys = files.iter().map(|file| file.events().count() + file.runs.len()).sum();
    let mut ledger = Ledger { files, counted: HashMap::with_capacity(keys), records: HashMap::new(), take };
    let mut order = (0..files.len()).collect_vec();
    let first_record = |file: usize| files[file].records().next();
    let last_time = |file: usize| files[file].events().next_back().map(|event| event.time);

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
        // The events that no increase has covered yet.
        let mut pending = Vec::new();
        let mut earlier = Vec::<&CostRecord>::new();
        let mut parent = None;
        for EventsBeforeTotal { events, record } in &spending.runs {
            let Some(record) = record else { break };
            for event in events {
                match self.counted.get(&event.key) {
                    Some(&other) => parent = Some(other as usize),
                    None => pending.push(event),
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

    /// The increase of a record that goes on from no record in its own file. A fork's total includes that of `parent`,
    /// the file in which its last copied event was counted. `None` if the total that it went on from has been deleted.
    fn first_increase(
        &self,
        file: usize,
        record: &'s CostRecord,
        parent: Option<usize>,
        pending: &mut Vec<&UsageEvent>,
    ) -> Option<Increase<'s>> {
        let (Some(parent), Some(related)) = (parent, self.records.get(&record.started)) else {
            return Some(Increase::from_zero(record));
        };
        let keys_in = |file: usize| self.files[file].events().map(|event| event.key).collect::<HashSet<_>>();
        let parents_events = keys_in(parent);
        pending.retain(|event| !parents_events.contains(&event.key));
        let forked_by = pending.first().map_or(i64::MAX, |own| own.time);
        let own_tokens = pending.iter().map(|event| event.tokens()).sum();
        let events = keys_in(file);
        // The parent may have gone on since, so the surest sign of the right record is that the event before it was copied.
        let candidates = related.iter().filter(|earlier| earlier.time <= forked_by).filter_map(|earlier| {
            let increase = Increase::between(earlier, record)?;
            let unexplained = increase.tokens().checked_sub(own_tokens)?.total();
            let is_copied = earlier.follows.is_some_and(|key| events.contains(&key));
            Some(((!is_copied, unexplained), increase))
        });
        candidates.min_by_key(|(misfit, _)| *misfit).map(|(_, increase)| increase)
    }

    fn count(&mut self, file: usize, increase: &Increase, pending: &mut Vec<&UsageEvent>) {
        let covered = increase.cover(&self.files[file], pending);
        let is_price_doubtful = increase.record.has_unknown_price;
        increase.split(&covered, |Share { time, branch, model, tokens, nanodollars }| {
            if tokens.total() == 0 && nanodollars == 0 {
                return;
            }
            // Claude records zero for a model whose price it does not know.
            let nanodollars = if nanodollars == 0 && is_price_doubtful { None } else { Some(nanodollars) };
            let branch = &self.files[file].branches[branch as usize];
            (self.take)(Charge {
                file,
                time,
                branch,
                model,
                tokens,
                nanodollars,
                is_price_doubtful,
                active_milliseconds: 0,
            });
        });
        // The shares have the events' tokens, but not their active time.
        for Covered { event, .. } in covered {
            self.mark_counted(event.key, file);
            self.charge_without_price(file, event, Tokens::default());
        }
    }

    fn count_unpriced(&mut self, file: usize) {
        for event in self.files[file].events() {
            if self.mark_counted(event.key, file) {
                self.charge_without_price(file, event, event.tokens());
            }
        }
    }

    fn charge_without_price(&mut self, file: usize, event: &UsageEvent, tokens: Tokens) {
        if tokens.total() > 0 || event.milliseconds > 0 {
            (self.take)(Charge {
                file,
                time: event.time,
                model: &self.files[file].models[event.model as usize],
                branch: &self.files[file].branches[event.branch as usize],
                tokens,
                nanodollars: None,
                is_price_doubtful: false,
                active_milliseconds: event.milliseconds.into(),
            });
        }
    }

    /// Returns whether the key had not been counted yet.
    fn mark_counted(&mut self, key: NonZeroU64, file: usize) -> bool {
        let Entry::Vacant(entry) = self.counted.entry(key) else { return false };
        entry.insert(file as u32);
        true
    }
}

/// A record's increase over the earlier record that its window went on from. That is the last one, unless another window
/// of the conversation closed meanwhile. So where the last leaves calls uncovered, the record that fits best is taken.
fn resumed_increase<'s>(
    spending: &Spending,
    earlier: &[&CostRecord],
    record: &'s CostRecord,
    pending: &[&UsageEvent],
) -> Option<Increase<'s>> {
    const MOST_WINDOWS_AT_ONCE: usize = 8;
    let mut best: Option<(u64, Increase)> = None;
    for increase in earlier.iter().rev().filter_map(|it| Increase::between(it, record)).take(MOST_WINDOWS_AT_ONCE) {
        let mut left_out = pending.to_vec();
        let covered: Tokens = increase.cover(spending, &mut left_out).iter().map(|it| it.event.tokens()).sum();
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

#[cfg(test)]
mod tests {
    use TestLine::{Call, Total};

    use super::*;
    use crate::claude::reader::fingerprint;
    use crate::claude::turns::ModelCost;

    /// Times are in seconds.
    #[derive(Clone, Copy)]
    enum TestLine {
        /// An id that copies of the call share, its time, and its tokens.
        Call(u64, i64, u32),
        /// A running total. Each token costs a nanodollar.
        Total { started: i64, open_for: i64, tokens: u64 },
    }

    fn transcript(lines: &[TestLine]) -> Spending {
        let mut runs = Vec::new();
        let mut events = Vec::<UsageEvent>::new();
        for &line in lines {
            match line {
                Call(id, time, tokens) => {
                    let counts = [tokens, 0, 0, 0];
                    events.push(UsageEvent {
                        key: fingerprint(id),
                        time: time * 1000,
                        counts,
                        milliseconds: 0,
                        model: 0,
                        branch: 0,
                    });
                }
                Total { started, open_for, tokens: input } => {
                    let follows = events.last().map(|event| event.key);
                    let tokens = Tokens { input, ..Tokens::default() };
                    let record = CostRecord {
                        key: fingerprint((started, input, follows)),
                        started: started * 1000,
                        open_for: open_for * 1000,
                        follows,
                        branch: 0,
                        time: events.last().map_or(started * 1000, |event| event.time),
                        models: vec![ModelCost { model: "opus".into(), tokens, nanodollars: input }],
                        has_unknown_price: false,
                    };
                    runs.push(EventsBeforeTotal { events: std::mem::take(&mut events), record: Some(record) });
                }
            }
        }
        runs.push(EventsBeforeTotal { events, record: None });
        Spending { runs, models: vec!["opus".into()], branches: vec![String::new()], has_copies: false }
    }

    /// Checks the nanodollars and the unpriced tokens of each transcript, whichever order they are listed in.
    #[track_caller]
    fn assert_billed(case: &str, table: &[(&[TestLine], u64, u64)]) {
        for table in table.iter().permutations(table.len()) {
            let files = table.iter().map(|(lines, ..)| transcript(lines)).collect_vec();
            let mut billed = vec![(0, 0); files.len()];
            charges(&files, |charge| match charge.nanodollars {
                Some(price) => billed[charge.file].0 += price,
                None => billed[charge.file].1 += charge.tokens.total(),
            });
            assert_eq!(billed, table.iter().map(|&&(_, price, unpriced)| (price, unpriced)).collect_vec(), "{case}");
        }
    }

    const FIRST_CALL: TestLine = Call(1, 10, 100);
    const FIRST_TOTAL: TestLine = Total { started: 0, open_for: 20, tokens: 100 };

    #[test]
    fn each_window_of_a_conversation_adds_what_its_total_gained() {
        let total = |open_for, tokens| Total { started: 0, open_for, tokens };
        let cases: [(&str, &[TestLine], u64, u64); 7] = [
            ("still open", &[FIRST_CALL], 0, 100),
            ("closed", &[FIRST_CALL, FIRST_TOTAL], 100, 0),
            ("a call that left no message", &[FIRST_CALL, total(20, 110)], 110, 0),
            ("resumed", &[FIRST_CALL, FIRST_TOTAL, Call(2, 110, 50), total(40, 150)], 150, 0),
            ("resumed, and still open", &[FIRST_CALL, FIRST_TOTAL, Call(2, 110, 50)], 100, 50),
            (
                "a window between them was killed",
                &[FIRST_CALL, FIRST_TOTAL, Call(2, 110, 30), Call(3, 210, 50), total(40, 190)],
                190,
                30,
            ),
            (
                "two windows went on from one total",
                &[FIRST_CALL, FIRST_TOTAL, Call(2, 110, 50), total(40, 150), Call(3, 115, 70), total(45, 170)],
                220,
                0,
            ),
        ];
        for (case, lines, price, unpriced) in cases {
            assert_billed(case, &[(lines, price, unpriced)]);
        }
    }

    #[test]
    fn a_copied_call_is_billed_to_the_conversation_that_made_it() {
        let parent: &[_] = &[FIRST_CALL, FIRST_TOTAL];
        let fork: &[_] = &[FIRST_CALL, Call(2, 110, 50), Total { started: 0, open_for: 40, tokens: 150 }];
        let later_fork: &[_] = &[FIRST_CALL, Call(3, 210, 30), Total { started: 0, open_for: 40, tokens: 130 }];
        let branch: &[_] = &[FIRST_CALL, Call(4, 110, 50), Total { started: 100, open_for: 20, tokens: 50 }];
        let copy: &[_] = &[FIRST_CALL, FIRST_TOTAL, Call(5, 110, 7)];
        assert_billed("a copy that went on", &[(parent, 100, 0), (copy, 0, 7)]);
        assert_billed("forks go on from the total", &[(parent, 100, 0), (fork, 50, 0), (later_fork, 30, 0)]);
        assert_billed("a branch starts at zero", &[(parent, 100, 0), (branch, 50, 0)]);
        assert_billed("a branch of an open window", &[(&[FIRST_CALL], 0, 100), (branch, 50, 0)]);
        assert_billed("forks of a deleted parent", &[(fork, 150, 0), (later_fork, 0, 30)]);
    }

    #[test]
    fn a_total_is_split_among_its_calls_by_tokens() {
        /// A charge's time in seconds, tokens and nanodollars.
        type Share = (i64, u64, Option<u64>);
        let cases: [(&[TestLine], u64, u64, &[Share]); 4] = [
            (&[Call(1, 10, 100), Call(2, 15, 300)], 400, 80, &[(10, 100, Some(20)), (15, 300, Some(60))]),
            // The 100 tokens that left no message are shared equally.
            (&[Call(1, 10, 100), Call(2, 15, 300)], 500, 100, &[(10, 150, Some(30)), (15, 350, Some(70))]),
            // Rounding loses nothing.
            (&[Call(1, 10, 1), Call(2, 15, 2)], 4, 10, &[(10, 1, Some(2)), (15, 3, Some(8))]),
            (&[], 5, 9, &[(0, 5, Some(9))]),
        ];
        for (calls, tokens, price, expected) in cases {
            let mut file = transcript(&[calls, &[Total { started: 0, open_for: 20, tokens }]].concat());
            file.runs[0].record.as_mut().unwrap().models[0].nanodollars = price;
            let mut shares = Vec::new();
            charges(&[file], |charge| shares.push((charge.time / 1000, charge.tokens.total(), charge.nanodollars)));
            assert_eq!(shares, expected);
        }
    }

    #[test]
    fn a_reply_under_a_gateways_name_counts_under_the_totals() {
        let file = Spending { models: vec!["alias".into()], ..transcript(&[FIRST_CALL, FIRST_TOTAL]) };
        let mut billed = Vec::new();
        charges(&[file], |charge| billed.push((charge.model.to_owned(), charge.nanodollars)));
        assert_eq!(billed, [("opus".into(), Some(100))]);
    }
}
