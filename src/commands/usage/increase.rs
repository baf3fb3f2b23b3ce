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
    /// The index of the increase's model that the event counts under.
    model: usize,
}

/// The part of an increase that falls to one model at one time.
pub struct Share<'a> {
    pub time: i64,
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
        let model_of = self.model_indices(spending, pending);
        let mut pending_tokens = vec![Tokens::default(); self.models.len()];
        for event in pending.iter() {
            if let Some(model) = model_of[event.model as usize] {
                pending_tokens[model] += event.tokens();
            }
        }
        let opened = self.earliest_opening(spending);
        let mut tokens_left = self.models.iter().map(|cost| cost.tokens).collect_vec();
        let mut covered = Vec::new();
        let mut uncovered = Vec::new();
        for event in pending.drain(..).rev() {
            if let Some(model) = model_of[event.model as usize]
                // Counts that agree to the token are better evidence than any clock.
                && (event.time >= opened || pending_tokens[model] == self.models[model].tokens)
                && let Some(left) = tokens_left[model].checked_sub(event.tokens())
            {
                tokens_left[model] = left;
                covered.push(Covered { event, model });
            } else {
                uncovered.push(event);
            }
        }
        pending.extend(uncovered.into_iter().rev());
        covered.reverse();
        covered
    }

    /// For each model that the transcript's replies name, its index in this increase. A gateway may answer under another
    /// name than it was asked by, so an unknown name stands for the increase's largest model that no reply names.
    fn model_indices(&self, spending: &Spending, pending: &[&UsageEvent]) -> Vec<Option<usize>> {
        let has_replied = |name: &String| pending.iter().any(|event| spending.models[event.model as usize] == *name);
        let largest_without_reply = || {
            let without_reply = self.models.iter().positions(|cost| !has_replied(&cost.model));
            without_reply.max_by_key(|&index| self.models[index].tokens.total())
        };
        let index_of = |name: &String| self.models.iter().position(|cost| cost.model == *name);
        spending.models.iter().map(|name| index_of(name).or_else(largest_without_reply)).collect()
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

    /// Splits this window's cost among its API calls, so that `--by day` can date it. Each call gets its own tokens and
    /// an equal part of the tokens that left no message. A model's price goes by tokens, and the last call gets what
    /// rounding leaves over.
    pub fn split(&self, covered: &[Covered], mut take: impl FnMut(Share)) {
        let mut calls = covered.iter().filter(|call| call.event.tokens().total() > 0).collect_vec();
        let call_count = calls.len().max(1) as u64;
        let last_time = calls.pop().map_or(self.record.time, |last| last.event.time);
        for (index, ModelCost { model, tokens, nanodollars }) in self.models.iter().enumerate() {
            let own_tokens = |call: &Covered| if call.model == index { call.event.tokens() } else { Tokens::default() };
            let without_message = tokens.checked_sub(covered.iter().map(own_tokens).sum()).unwrap_or_default();
            let extra_tokens = without_message.map(|count| count / call_count);
            let mut rest = Share { time: last_time, model, tokens: *tokens, nanodollars: *nanodollars };
            for call in &calls {
                take(rest.split_off(call.event.time, own_tokens(call) + extra_tokens));
            }
            take(rest);
        }
    }
}

impl Share<'_> {
    /// Takes `tokens` out of this share, with their part of its price.
    fn split_off(&mut self, time: i64, tokens: Tokens) -> Self {
        let price = u128::from(self.nanodollars) * u128::from(tokens.total()) / u128::from(self.tokens.total().max(1));
        let nanodollars = price as u64;
        self.tokens = self.tokens.checked_sub(tokens).unwrap_or_default();
        self.nanodollars -= nanodollars;
        Self { time, model: self.model, tokens, nanodollars }
    }
}
