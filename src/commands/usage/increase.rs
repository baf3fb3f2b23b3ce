//! What one window added to a conversation's running total, and which calls that covers.

use crate::claude::turns::{CostRecord, ModelCost, Spending, Tokens, Work};

/// Claude's clock for a total and for a message may differ by this many milliseconds.
const SLACK: i64 = 1000;

pub struct Increase<'r> {
    pub record: &'r CostRecord,
    models: Vec<ModelCost>,
    /// For how many milliseconds the window was open.
    open_for: i64,
}

/// A call that an increase covers, and the index of the model that it is counted under.
pub type Covered<'w> = (&'w Work, usize);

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
        self.models.iter().map(|it| it.tokens).sum()
    }

    /// Takes out of `pending` the work that it covers. What is left is from a window that was killed or that ran beside
    /// this one, from an older Claude, or from the conversation that this one branched off.
    pub fn cover<'w>(&self, spending: &Spending, pending: &mut Vec<&'w Work>) -> Vec<Covered<'w>> {
        let model_of = self.models_for(spending, pending);
        let mut wanted = vec![Tokens::default(); self.models.len()];
        for work in pending.iter() {
            if let Some(model) = model_of[work.model as usize] {
                wanted[model] += work.tokens();
            }
        }
        let opened = self.opened(spending);
        let mut left: Vec<_> = self.models.iter().map(|it| it.tokens).collect();
        let mut covered = Vec::new();
        let mut uncovered = Vec::new();
        for work in pending.drain(..).rev() {
            // Counts that agree to the token are better evidence than any clock.
            let may_cover = |&model: &usize| work.time >= opened || wanted[model] == self.models[model].tokens;
            let model = model_of[work.model as usize].filter(may_cover);
            match model.and_then(|model| Some((model, left[model].checked_sub(work.tokens())?))) {
                Some((model, rest)) => {
                    left[model] = rest;
                    covered.push((work, model));
                }
                None => uncovered.push(work),
            }
        }
        pending.extend(uncovered.into_iter().rev());
        covered.reverse();
        covered
    }

    /// For each of the transcript's models, the index of ours. A gateway may answer under another name than it was
    /// asked by, so a name that we lack stands for the largest of ours that no reply has.
    fn models_for(&self, spending: &Spending, pending: &[&Work]) -> Vec<Option<usize>> {
        let has_replied = |name: &String| pending.iter().any(|work| spending.models[work.model as usize] == *name);
        let unnamed = || {
            let unnamed = self.models.iter().enumerate().filter(|(_, it)| !has_replied(&it.model));
            unnamed.max_by_key(|(_, it)| it.tokens.total()).map(|(index, _)| index)
        };
        spending
            .models
            .iter()
            .map(|name| self.models.iter().position(|it| it.model == *name).or_else(unnamed))
            .collect()
    }

    /// The window opened no earlier than this, as far as the record's clock agrees with the messages'.
    fn opened(&self, spending: &Spending) -> i64 {
        let CostRecord { started, time, .. } = *self.record;
        let spans_its_work =
            |first: &CostRecord| (0..=first.open_for).contains(&first.time.saturating_sub(first.started));
        let opened = match spending.records().next() {
            _ if time < started => i64::MIN,
            Some(first) if spans_its_work(first) => started.max(time.saturating_sub(self.open_for)),
            _ => started,
        };
        opened.saturating_sub(SLACK)
    }

    /// Deals it all out over the times of the covered calls. Each call has its own tokens and an equal part of those
    /// that left no message, and a model's price goes by tokens.
    pub fn split(&self, covered: &[Covered], mut take: impl FnMut(i64, &str, Tokens, u64)) {
        let calls: Vec<_> = covered.iter().filter(|(work, _)| work.tokens().total() > 0).collect();
        for (index, ModelCost { model, tokens, nanodollars }) in self.models.iter().enumerate() {
            let own = |&(work, model): &Covered| if model == index { work.tokens() } else { Tokens::default() };
            let unseen = tokens.checked_sub(covered.iter().map(own).sum()).unwrap_or_default();
            let unseen_part = unseen.map(|count| count / calls.len().max(1) as u64);
            let mut tokens_left = *tokens;
            let mut price_left = *nanodollars;
            for call in &calls[..calls.len().saturating_sub(1)] {
                let part = own(call) + unseen_part;
                let price = u128::from(price_left) * u128::from(part.total()) / u128::from(tokens_left.total().max(1));
                take(call.0.time, model, part, price as u64);
                tokens_left = tokens_left.checked_sub(part).unwrap_or_default();
                price_left -= price as u64;
            }
            take(calls.last().map_or(self.record.time, |(last, _)| last.time), model, tokens_left, price_left);
        }
    }
}
