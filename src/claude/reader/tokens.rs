//! The four kinds of token that the API counts.

use std::array;
use std::iter::Sum;
use std::ops::{Add, AddAssign};

/// Sums saturate, since a damaged transcript can hold any number.
#[derive(Clone, Copy, Debug, Default, Hash, PartialEq)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
}

impl Tokens {
    /// The count that a key names. A message and a cost record spell the keys differently.
    pub(super) fn named(&mut self, key: &[u8]) -> Option<&mut u64> {
        match key {
            b"input_tokens" | b"inputTokens" => Some(&mut self.input),
            b"output_tokens" | b"outputTokens" => Some(&mut self.output),
            b"cache_read_input_tokens" | b"cacheReadInputTokens" => Some(&mut self.cache_read),
            b"cache_creation_input_tokens" | b"cacheCreationInputTokens" => Some(&mut self.cache_write),
            _ => None,
        }
    }

    pub fn total(self) -> u64 {
        self.counts().into_iter().fold(0, u64::saturating_add)
    }

    /// `None` if `other` has more of any kind.
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        (self.max_of_each(other) == self).then(|| self.combine(other, u64::saturating_sub))
    }

    pub fn map(self, change: impl Fn(u64) -> u64) -> Self {
        self.combine(self, |count, _| change(count))
    }

    pub fn max_of_each(self, other: Self) -> Self {
        self.combine(other, u64::max)
    }

    pub fn counts(self) -> [u64; 4] {
        [self.input, self.output, self.cache_read, self.cache_write]
    }

    pub fn combine(self, other: Self, with: impl Fn(u64, u64) -> u64) -> Self {
        let [input, output, cache_read, cache_write] = array::from_fn(|i| with(self.counts()[i], other.counts()[i]));
        Self { input, output, cache_read, cache_write }
    }
}

impl Add for Tokens {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Tokens {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Self::add)
    }
}
