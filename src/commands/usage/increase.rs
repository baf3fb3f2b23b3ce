//! What one window added to a conversation's running total, and which calls that covers.

use itertools::Itertools;

use crate::claude::reader::Tokens;
use crate::claude::turns::{CostRecord, ModelCost, Spending, UsageEvent};

/// Claude's clock for a total and for a message may differ by this many milliseconds.
const CLOCK_SLACK: i64 = 1000;

pub struct Increase<'r> {
    pub record: &'r CostRecord,
    models: Vec<ModelCost>,
    /// For how many milliseconds the window was open.
    open_for: i64,
}

/// An event that an increase covers.
pub struct Covered<'e> {
    pub event: &'e UsageEvent,
    /// The index of the increase's model that the event counts under. `None` if the reply has another name than
    /// the model was asked by, as behind a gateway.
    model: Option<usize>,
}

/// The part of an increase that falls to one model at one time.
pub struct Share<'a> {
    pub time: i64,
    pub branch: u32,
    pub model: &'a str,
    pub tokens: Tokens,
    pub nanodollars: u64,
}

impl<'r> Increase<'r> {
    pub fn from_zero(record: &'r CostRecord) -> Self {
        Self { record, models: record.models.clone(), open_for: record.open_for }
    }

    /// `None` unless `record` can have gone on from `earlier`.
    pub fn between(earlier: &CostRecord, record: &'r CostRecord) -> Option<Self> {
        if earlier.started != record.started {
            return None;
        }
        let mut models = record.models.clone();
        for before in &earlier.models {
            let now = models.iter_mut().find(|now| now.model == before.model)?;
            now.tokens = now.tokens.checked_sub(before.tokens)?;
            now.nanodollars = now.nanodollars.saturating_sub(before.nanodollars);
        }
        Some(Self { record, models, open_for: record.open_for.saturating_sub(earlier.open_for) })
    }

    pub fn tokens(&self) -> Tokens {
        self.models.iter().map(|cost| cost.tokens).sum()
    }

    /// Takes out of `pending` the events that this increase covers: the latest ones, as far as its tokens go. What is
    /// left is from a window that was killed or that ran beside this one, from an older Claude, or from the
    /// conversation that this one branched off.
    pub fn cover<'e>(&self, spending: &Spending, pending: &mut Vec<&'e UsageEvent>) -> Vec<Covered<'e>> {
        let opened = self.earliest_opening(spending);
        let index_of = |name: &String| self.models.iter().position(|cost| cost.model == *name);
        let model_of = spending.models.iter().map(index_of).collect_vec();
        // Each event has its entry here once it is covered.
        let mut covered_as = vec![None; pending.len()];
        let mut left_over = Vec::new();
        for (model, cost) in self.models.iter().enumerate() {
            let named = pending.iter().positions(|event| model_of[event.model as usize] == Some(model)).collect_vec();
            let is_exact = named.iter().map(|&at| pending[at].tokens()).sum::<Tokens>() == cost.tokens;
            let mut left = cost.tokens;
            for &at in named.iter().rev() {
                // Counts that agree to the token are better evidence than any clock.
                if (pending[at].time >= opened || is_exact) && take_from(&mut left, pending[at]) {
                    covered_as[at] = Some(Some(model));
                }
            }
            left_over.push(left);
        }
        // A reply's name does not always tell which model was asked, so the rest is held against all that is left.
        let rest = covered_as.iter().positions(Option::is_none).collect_vec();
        let rest_tokens: Tokens = rest.iter().map(|&at| pending[at].tokens()).sum();
        let mut left: Tokens = left_over.iter().copied().sum();
        let is_exact = rest_tokens.total() > 0 && (rest_tokens == left || left_over.contains(&rest_tokens));
        for &at in rest.iter().rev() {
            if (pending[at].time >= opened || is_exact) && take_from(&mut left, pending[at]) {
                covered_as[at] = Some(None);
            }
        }
        let mut covered = Vec::new();
        for (event, model) in std::mem::take(pending).into_iter().zip(covered_as) {
            match model {
                Some(model) => covered.push(Covered { event, model }),
                None => pending.push(event),
            }
        }
        covered
    }

    /// The window opened no earlier than this, as far as the record's clock agrees with the messages'.
    fn earliest_opening(&self, spending: &Spending) -> i64 {
        let CostRecord { started, time, .. } = *self.record;
        if time < started {
            return i64::MIN;
        }
        // `open_for` is trusted only if the transcript's first window made its last call while it was open.
        let is_plausible =
            |first: &CostRecord| (0..=first.open_for).contains(&first.time.saturating_sub(first.started));
        let opened = if spending.records().next().is_some_and(is_plausible) {
            started.max(time.saturating_sub(self.open_for))
        } else {
            started
        };
        opened.saturating_sub(CLOCK_SLACK)
    }

    /// Splits this window's cost among its API calls, so that `--by day` can date it. Each call gets its own tokens.
    /// A model's other tokens go to the calls under other names by their size, or else to all calls in equal parts. Its
    /// price goes by tokens, and the last call gets what rounding leaves over.
    pub fn split(&self, covered: &[Covered], mut take: impl FnMut(Share)) {
        let tokens_under = |model| covered.iter().filter(|it| it.model == model).map(|it| it.event.tokens()).sum();
        let renamed: Tokens = tokens_under(None);
        let mut calls = covered.iter().filter(|call| call.event.tokens().total() > 0).collect_vec();
        let call_count = calls.len().max(1) as u64;
        let record = self.record;
        let (time, branch) = calls.pop().map_or((record.time, record.branch), |it| (it.event.time, it.event.branch));
        for (index, ModelCost { model, tokens, nanodollars }) in self.models.iter().enumerate() {
            let other = tokens.checked_sub(tokens_under(Some(index))).unwrap_or_default();
            let mut rest = Share { time, branch, model, tokens: *tokens, nanodollars: *nanodollars };
            for Covered { event, model } in &calls {
                let own = if *model == Some(index) { event.tokens() } else { Tokens::default() };
                let extra = match model {
                    _ if renamed.total() == 0 => other.map(|count| count / call_count),
                    None => other.combine(event.tokens(), u64::saturating_mul).combine(renamed, |a, b| a / b.max(1)),
                    Some(_) => Tokens::default(),
                };
                take(rest.split_off(event, own + extra));
            }
            take(rest);
        }
    }
}

/// Takes the event's tokens out of `left`, and returns whether there were enough.
fn take_from(left: &mut Tokens, event: &UsageEvent) -> bool {
    let Some(rest) = left.checked_sub(event.tokens()) else { return false };
    *left = rest;
    true
}

impl Share<'_> {
    /// Takes `tokens` out of this share, with their part of its price.
    fn split_off(&mut self, call: &UsageEvent, tokens: Tokens) -> Self {
        let price = u128::from(self.nanodollars) * u128::from(tokens.total()) / u128::from(self.tokens.total().max(1));
        let nanodollars = price as u64;
        self.tokens = self.tokens.checked_sub(tokens).unwrap_or_default();
        self.nanodollars -= nanodollars;
        Self { time: call.time, branch: call.branch, model: self.model, tokens, nanodollars }
    }
}
