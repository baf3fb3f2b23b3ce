//! The fields of a line that say what a reply used, and what a window cost.

use super::scan::{Escaped, Scalar};
use super::tokens::Tokens;

/// Each content block of a reply has a line of its own, and each line repeats these.
#[derive(Default)]
pub struct ReplyFields<'a> {
    pub id: Option<Escaped<'a>>,
    pub request: Option<Escaped<'a>>,
    pub model: Escaped<'a>,
    pub tokens: Tokens,
    /// The steps that the server took for the reply. `tokens` has all of them but an advisor's.
    steps: Vec<ReplyStep<'a>>,
}

#[derive(Default)]
pub struct ReplyStep<'a> {
    is_advice: bool,
    pub model: Escaped<'a>,
    pub tokens: Tokens,
}

#[derive(Default)]
pub struct CostFields<'a> {
    /// In milliseconds since 1970.
    pub started: i64,
    /// Each model's name, tokens and dollars.
    pub models: Vec<(Escaped<'a>, Tokens, f64)>,
    pub has_unknown_price: bool,
}

impl<'a> ReplyFields<'a> {
    /// The calls of an advisor model that the reply made.
    pub fn advice(&self) -> impl Iterator<Item = &ReplyStep<'a>> {
        self.steps.iter().filter(|step| step.is_advice)
    }

    pub(super) fn take_step(&mut self, index: usize, key: &[u8], value: Scalar<'a>) {
        if index >= self.steps.len() {
            self.steps.resize_with(index + 1, ReplyStep::default);
        }
        let step = &mut self.steps[index];
        match step.tokens.named(key) {
            Some(count) => *count = value.number().unwrap_or(0),
            None if key == b"type" => step.is_advice = value.bytes() == b"advisor_message",
            None if key == b"model" => step.model = value.text().unwrap_or_default(),
            None => {}
        }
    }
}

impl<'a> CostFields<'a> {
    pub(super) fn take(&mut self, model: Escaped<'a>, key: &[u8], value: Scalar<'a>) {
        if self.models.last().is_none_or(|(last, ..)| *last != model) {
            self.models.push((model, Tokens::default(), 0.0));
        }
        let Some((_, tokens, dollars)) = self.models.last_mut() else { return };
        match tokens.named(key) {
            Some(count) => *count = value.number().unwrap_or(0),
            None if key == b"costUSD" => *dollars = value.number().unwrap_or(0.0),
            None => {}
        }
    }
}
