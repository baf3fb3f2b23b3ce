//! What a launch was asked for, and for each thing how it reaches Claude or what defeats it. The launch refuses
//! or warns from this list, and `--info` and `--doctor` print it.

use std::fmt::Display;
use std::path::Path;

use serde::Serialize;

use crate::failure::Failure;

pub struct Requirement {
    pub topic: Topic,
    /// As "the guard". It names no value, since that may be a secret.
    pub what: String,
    /// How it reaches Claude, as "by --settings".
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
    Recall,
    /// The user's own permission rules.
    Settings,
}

#[derive(Clone, PartialEq)]
pub struct Hindrance {
    pub cause: String,
    pub fix: String,
    pub effect: Effect,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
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

    /// One that is met in this way, unless there is a hindrance.
    pub fn unless(hindrance: Option<Hindrance>, topic: Topic, what: impl Display, how: impl Display) -> Self {
        Self { topic, what: what.to_string(), delivery: hindrance.map_or_else(|| Ok(how.to_string()), Err) }
    }
}

impl Hindrance {
    pub fn new(effect: Effect, cause: impl Display, fix: impl Display) -> Self {
        Self { cause: cause.to_string(), fix: fix.to_string(), effect }
    }

    /// An organisation's policy, in this file, has this key.
    pub fn policy(effect: Effect, file: &Path, key: &str) -> Self {
        Self::new(
            effect,
            format_args!("your organisation's policy sets {key} in {}", file.display()),
            "ask its administrator, or change the rule; `claudebox --plain` starts Claude and fetches the policy anew",
        )
    }

    pub fn with_effect(self, effect: Effect) -> Self {
        Self { effect, ..self }
    }

    /// One sentence on all that this defeats.
    pub fn explain(&self, defeated: &[&str]) -> String {
        let verb = if defeated.len() == 1 { "this does" } else { "these do" };
        format!("{}, so {verb} not hold: {}", self.cause, defeated.join(", "))
    }
}

/// One message for each hindrance that has this effect.
pub fn failures(requirements: &[Requirement], effect: Effect) -> Vec<Failure> {
    let mut hindrances: Vec<(&Hindrance, Vec<&str>)> = Vec::new();
    for Requirement { what, delivery, .. } in requirements {
        let Some(hindrance) = delivery.as_ref().err().filter(|hindrance| hindrance.effect == effect) else { continue };
        match hindrances.iter_mut().find(|(known, _)| *known == hindrance) {
            Some((_, defeated)) => defeated.push(what),
            None => hindrances.push((hindrance, vec![what])),
        }
    }
    hindrances
        .iter()
        .map(|(hindrance, defeated)| Failure::usage(hindrance.explain(defeated)).hint(&hindrance.fix))
        .collect()
}
