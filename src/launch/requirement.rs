//! What a launch was asked for, and for each thing how it reaches Claude or what defeats it. The launch refuses
//! or warns from this list, and `--info` and `--doctor` print it.

use std::fmt::Display;
use std::path::Path;

use indexmap::IndexMap;
use serde::Serialize;

use crate::failure::Failure;
use crate::lifecycle::Event;

pub struct Requirement {
    pub topic: Topic,
    /// What was asked for, such as "the guard", in words that can follow "Claude starts without". It names no value,
    /// since that may be a secret.
    pub what: String,
    /// How that reaches Claude, such as "by --settings", or else what keeps it from holding.
    pub delivery: Result<String, Hindrance>,
}

#[derive(Clone, Copy, PartialEq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Topic {
    Account,
    Env,
    Args,
    Isolate,
    Layers,
    Guard,
    /// What keeps projects apart with no config.
    Apart,
    Recall,
    /// The user's own permission rules.
    Settings,
}

/// Why a requirement does not hold, and what the launch does about that.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Hindrance {
    pub cause: String,
    pub fix: String,
    pub effect: Effect,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Effect {
    /// The launch says nothing, and `--info` and `--doctor` do.
    Mention,
    Warn,
    Refuse,
}

impl Requirement {
    pub fn met(topic: Topic, what: impl Display, how: impl Display) -> Self {
        Self::unless(None, topic, what, how)
    }

    pub fn defeated(hindrance: Hindrance, topic: Topic, what: impl Display) -> Self {
        Self::unless(Some(hindrance), topic, what, "")
    }

    /// A requirement that is met as `how` says, unless there is a hindrance.
    pub fn unless(hindrance: Option<Hindrance>, topic: Topic, what: impl Display, how: impl Display) -> Self {
        let delivery = match hindrance {
            Some(hindrance) => Err(hindrance),
            None => Ok(how.to_string()),
        };
        Self { topic, what: what.to_string(), delivery }
    }
}

impl Hindrance {
    pub fn new(effect: Effect, cause: impl Display, fix: impl Display) -> Self {
        Self { cause: cause.to_string(), fix: fix.to_string(), effect }
    }

    /// The organisation's policy in `file` sets `key`.
    pub fn policy(effect: Effect, file: &Path, key: &str) -> Self {
        Self::new(
            effect,
            format_args!("your organisation's policy sets {key} in {}", file.display()),
            "ask your administrator; if the policy has changed since, run `claudebox --plain` once to fetch it",
        )
    }

    /// The same cause, for something that matters more or less.
    pub fn with_effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    /// One sentence with the cause, and the `what` of each requirement that it defeats.
    pub fn explain(&self, defeated: &[&str]) -> String {
        let starts = if self.effect == Effect::Refuse { "would start" } else { "starts" };
        format!("{}, so Claude {starts} without {}", self.cause, defeated.join(", "))
    }
}

pub fn warnings(requirements: &[Requirement]) -> impl Iterator<Item = Event> + use<> {
    failures(requirements, Effect::Warn).into_iter().map(|failure| Event::Warning(failure.into()))
}

/// One message for each hindrance that has this effect.
pub fn failures(requirements: &[Requirement], effect: Effect) -> Vec<Failure> {
    let mut hindrances: IndexMap<&Hindrance, Vec<&str>> = IndexMap::new();
    for Requirement { what, delivery, .. } in requirements {
        if let Err(hindrance) = delivery
            && hindrance.effect == effect
        {
            hindrances.entry(hindrance).or_default().push(what);
        }
    }
    hindrances
        .iter()
        .map(|(hindrance, defeated)| Failure::usage(hindrance.explain(defeated)).hint(&hindrance.fix))
        .collect()
}
