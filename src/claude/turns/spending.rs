//! What a transcript says of its cost: each call of a model, and Claude's own running totals. Times are in
//! milliseconds since 1970, as Claude's totals have them.

use std::num::NonZeroU64;

use super::tokens::Tokens;

/// A call of a model, the end of a turn, or a compaction. It is small, since there can be millions.
pub struct Work {
    /// The same in every copy of it.
    pub key: NonZeroU64,
    pub time: i64,
    pub(super) counts: [u32; 4],
    /// How long the turn took that ends here.
    pub milliseconds: u32,
    /// An index into [`Spending::models`].
    pub model: u32,
}

impl Work {
    pub fn tokens(&self) -> Tokens {
        let [input, output, cache_read, cache_write] = self.counts.map(u64::from);
        Tokens { input, output, cache_read, cache_write }
    }

    /// An early line of a reply may hold only a part of its count.
    pub(super) fn raise_to(&mut self, tokens: Tokens) {
        self.counts = self.tokens().max_of_each(tokens).counts().map(|count| count.try_into().unwrap_or(u32::MAX));
    }
}

/// The running total that Claude writes as a window closes. It includes subagents, and calls that leave no message.
pub struct CostRecord {
    /// The same in every copy of it.
    pub key: NonZeroU64,
    /// When the total was zero. A resumed or forked conversation goes on with the total, and so with this.
    pub started: i64,
    /// How long all the windows that it covers were open.
    pub open_for: i64,
    /// The key of the work before it.
    pub follows: Option<NonZeroU64>,
    /// It has no time of its own, so this is that of the work before it.
    pub time: i64,
    pub models: Vec<ModelCost>,
    pub has_unknown_price: bool,
}

#[derive(Clone, Hash)]
pub struct ModelCost {
    pub model: String,
    pub tokens: Tokens,
    pub nanodollars: u64,
}

/// The work up to a cost record, or after the last.
#[derive(Default)]
pub struct Stretch {
    pub work: Vec<Work>,
    pub record: Option<CostRecord>,
}

#[derive(Default)]
pub struct Spending {
    pub stretches: Vec<Stretch>,
    pub models: Vec<String>,
    /// Some of its lines say that they come from another conversation. Not every copy does.
    pub has_copies: bool,
}

impl Spending {
    pub fn records(&self) -> impl Iterator<Item = &CostRecord> {
        self.stretches.iter().filter_map(|stretch| stretch.record.as_ref())
    }

    pub fn work(&self) -> impl DoubleEndedIterator<Item = &Work> {
        self.stretches.iter().flat_map(|stretch| &stretch.work)
    }
}
