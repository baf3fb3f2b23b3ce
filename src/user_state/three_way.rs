//! The three-way merge of user-wide state, as a pure function. "Base" here is whichever file the
//! instance is merged with: the base's, or for the account's part a named account's.

use std::cmp::Ordering;
use std::time::SystemTime;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::claude::state::{ONBOARDED, State, Unit};

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Base,
    Instance,
}

/// Which way changes travel.
#[derive(Clone, Copy, PartialEq)]
pub enum Flow {
    BothWays,
    /// The instance is made like the base, whatever it holds.
    ToInstance,
    Never,
}

#[derive(Clone, Copy)]
pub struct Flows {
    pub servers: Flow,
    pub account: Flow,
    pub rest: Flow,
}

impl Flows {
    pub fn of(self, unit: &Unit) -> Flow {
        match unit {
            Unit::Server(_) => self.servers,
            _ if unit.belongs_to_account() => self.account,
            _ => self.rest,
        }
    }
}

/// What an instance's own file held after its last merge. Digests are enough to see a change, and
/// keep secrets out of a third file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Ancestor {
    pub base_started: Option<String>,
    instance_started: Option<String>,
    #[serde(with = "indexmap::map::serde_seq")]
    pub units: IndexMap<Unit, String>,
    /// See [`State::login`]. Version 0.1.0 did not record it.
    #[serde(default)]
    pub login: Option<String>,
}

impl Ancestor {
    pub fn of(base: &State, instance: &State, flows: Flows) -> Self {
        let login = if flows.account == Flow::Never { None } else { instance.login() };
        Self {
            base_started: base.started(),
            instance_started: instance.started(),
            units: units(instance, flows),
            login,
        }
    }
}

/// All that a merge goes by, besides the two states and their ancestor.
pub struct Terms {
    /// The side whose file was written later, which wins where both changed.
    pub later: Side,
    pub flows: Flows,
    pub now: SystemTime,
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd, Eq, Ord)]
pub enum Change {
    #[default]
    None,
    Harmless,
    /// A value that may have no other copy was removed or replaced.
    Lossy,
}

#[derive(Default)]
pub struct Changes {
    pub base: Change,
    pub instance: Change,
}

/// A new file for one side, from the other's.
pub fn seed<'a>(other: &State<'a>, flows: Flows) -> State<'a> {
    let mut seed = other.without_projects();
    if flows.servers != Flow::BothWays {
        seed.take_servers();
    }
    if flows.account != Flow::BothWays {
        seed.retain(|unit| !unit.belongs_to_account());
        seed.take_caches(&State::default());
    }
    seed
}

/// Makes the two sides agree. A missing file is an empty state.
pub fn merge<'a>(
    base: &mut State<'a>,
    instance: &mut State<'a>,
    ancestor: Option<&Ancestor>,
    terms: &Terms,
) -> Changes {
    let mut changes = Changes::default();
    match (base.is_empty(), instance.is_empty()) {
        _ if terms.flows.rest != Flow::BothWays => {}
        (true, false) => (*base, changes.base) = (rebuild(instance, terms), Change::Harmless),
        (false, true) => (*instance, changes.instance) = (rebuild(base, terms), Change::Harmless),
        _ => {}
    }
    for (unit, winner, change) in decide(base, instance, ancestor, terms) {
        let (loser, winner, changes) = match winner {
            Side::Base => (&mut *instance, &*base, &mut changes.instance),
            Side::Instance => (&mut *base, &*instance, &mut changes.base),
        };
        loser.take_over(&unit, winner);
        *changes = change.max(*changes);
    }
    // Once a file has a start time, a new one can only mean that Claude started the file afresh.
    for (state, change) in [(base, changes.base), (instance, changes.instance)] {
        if change != Change::None && state.started().is_none() {
            state.start(terms.now);
        }
    }
    changes
}

/// A rebuilt file must look new, or other instances would take what it lacks for deleted.
fn rebuild<'a>(other: &State<'a>, terms: &Terms) -> State<'a> {
    let mut state = seed(other, terms.flows);
    state.start(terms.now);
    state
}

/// Each unit that differs, the side that has it right, and what that means for the other.
fn decide(base: &State, instance: &State, ancestor: Option<&Ancestor>, terms: &Terms) -> Vec<(Unit, Side, Change)> {
    let base_is_new = ancestor.is_none_or(|ancestor| ancestor.base_started != base.started());
    let instance_is_new = ancestor.is_none_or(|ancestor| ancestor.instance_started != instance.started());
    let common = if base_is_new || instance_is_new { None } else { ancestor };
    let elder = match (base_is_new, instance_is_new) {
        (false, true) => Side::Base,
        (true, false) => Side::Instance,
        // With no record to go by, the file that was started later is the fresh one.
        _ => match base.started().zip(instance.started()).map(|(base, instance)| base.cmp(&instance)) {
            Some(Ordering::Less) => Side::Base,
            Some(Ordering::Greater) => Side::Instance,
            Some(Ordering::Equal) | None => terms.later,
        },
    };

    let in_base = units(base, terms.flows);
    let in_instance = units(instance, terms.flows);
    let all = in_base.keys().chain(in_instance.keys().filter(|unit| !in_base.contains_key(*unit)));
    let verdict = |unit: &Unit| {
        let base_digest = in_base.get(unit);
        let instance_digest = in_instance.get(unit);
        // Another account's `/logout` must not send the whole base through onboarding again.
        let is_foreign_logout = terms.flows.account != Flow::BothWays
            && matches!(unit, Unit::Key(key) if key == ONBOARDED)
            && base.is_onboarded();
        let winner = match common.map(|common| (common, common.units.get(unit))) {
            _ if base_digest == instance_digest => return None,
            _ if terms.flows.of(unit) == Flow::ToInstance || is_foreign_logout => {
                return Some((unit.clone(), Side::Base, Change::Harmless));
            }
            Some((_, before)) if instance_digest == before => Side::Base,
            Some((_, before)) if base_digest == before => Side::Instance,
            Some((common, _)) if *unit == Unit::Account => changed_login(base, instance, common).unwrap_or(terms.later),
            Some(_) => terms.later,
            // With no common past, nothing counts as deleted: not a unit, and not a login within one.
            None if instance_digest.is_none() => Side::Base,
            None if base_digest.is_none() => Side::Instance,
            None => match (unit, base.has_api_key(), instance.has_api_key()) {
                (Unit::Account, true, false) => Side::Base,
                (Unit::Account, false, true) => Side::Instance,
                _ => elder,
            },
        };
        let loser_had_one = if winner == Side::Base { instance_digest.is_some() } else { base_digest.is_some() };
        Some((unit.clone(), winner, if loser_had_one { Change::Lossy } else { Change::Harmless }))
    };
    all.filter_map(verdict).collect()
}

/// The side that logged in or out, if the other only had its profile refreshed.
fn changed_login(base: &State, instance: &State, ancestor: &Ancestor) -> Option<Side> {
    let is_unrecorded = ancestor.login.is_none() && ancestor.units.contains_key(&Unit::Account);
    let has_changed =
        |state: &State| if is_unrecorded { state.login().is_none() } else { state.login() != ancestor.login };
    match (has_changed(base), has_changed(instance)) {
        (true, false) => Some(Side::Base),
        (false, true) => Some(Side::Instance),
        _ => None,
    }
}

pub fn units(state: &State, flows: Flows) -> IndexMap<Unit, String> {
    let mut units = state.units();
    units.retain(|unit, _| flows.of(unit) != Flow::Never);
    units
}

#[cfg(test)]
mod tests;
