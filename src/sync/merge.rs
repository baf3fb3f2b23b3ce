//! The three-way merge of user-wide state, as a pure function.

use std::cmp::Ordering;
use std::time::SystemTime;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::claude::state::{State, Unit};

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Base,
    Instance,
}

/// What an instance's own file held after its last merge. Digests are enough to see a change, and
/// keep secrets out of a third file.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Ancestor {
    base_started: Option<String>,
    instance_started: Option<String>,
    #[serde(with = "indexmap::map::serde_seq")]
    units: IndexMap<Unit, String>,
}

impl Ancestor {
    pub fn of(base: &State, instance: &State, isolate_servers: bool) -> Self {
        Self {
            base_started: base.started(),
            instance_started: instance.started(),
            units: units(instance, isolate_servers),
        }
    }

    pub fn forget_servers(&mut self) {
        self.units.retain(|unit, _| !matches!(unit, Unit::Server(_)));
    }
}

pub struct Terms {
    /// The side whose file was written later, which wins where both changed.
    pub later: Side,
    pub isolate_servers: bool,
    pub now: SystemTime,
}

#[derive(Default)]
pub struct Changes {
    pub base: bool,
    /// Something in the base was removed or replaced, not just added.
    pub base_lost: bool,
    pub instance: bool,
}

/// A new file for one side, from the other's.
pub fn seed<'a>(other: &State<'a>, isolate_servers: bool) -> State<'a> {
    let mut seed = other.without_projects();
    if isolate_servers {
        seed.take_servers();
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
        (true, true) => {}
        (true, false) => (*base, changes.base) = (rebuild(instance, terms), true),
        (false, true) => (*instance, changes.instance) = (rebuild(base, terms), true),
        (false, false) => {
            for (unit, winner, replaces) in decide(base, instance, ancestor, terms) {
                match winner {
                    Side::Base => instance.take_over(&unit, base),
                    Side::Instance => base.take_over(&unit, instance),
                }
                changes.instance |= winner == Side::Base;
                changes.base |= winner == Side::Instance;
                changes.base_lost |= winner == Side::Instance && replaces;
            }
        }
    }
    // With a start time from us, a change in it can only mean that the file was started afresh.
    for (state, changed) in [(base, &mut changes.base), (instance, &mut changes.instance)] {
        if *changed && state.started().is_none() {
            state.start(terms.now);
        }
    }
    changes
}

/// A rebuilt file must look new, or other instances would take what it lacks for deleted.
fn rebuild<'a>(other: &State<'a>, terms: &Terms) -> State<'a> {
    let mut state = seed(other, terms.isolate_servers);
    state.start(terms.now);
    state
}

/// Each unit that differs, the side that has it right, and whether the other side loses a value.
fn decide(base: &State, instance: &State, ancestor: Option<&Ancestor>, terms: &Terms) -> Vec<(Unit, Side, bool)> {
    let base_is_new = ancestor.is_none_or(|ancestor| ancestor.base_started != base.started());
    let instance_is_new = ancestor.is_none_or(|ancestor| ancestor.instance_started != instance.started());
    let common = ancestor.filter(|_| !base_is_new && !instance_is_new).map(|ancestor| &ancestor.units);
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

    let (in_base, in_instance) = (units(base, terms.isolate_servers), units(instance, terms.isolate_servers));
    let all = in_base.keys().chain(in_instance.keys().filter(|unit| !in_base.contains_key(*unit)));
    let verdict = |unit: &Unit| {
        let (b, i) = (in_base.get(unit), in_instance.get(unit));
        let winner = match common.map(|common| common.get(unit)) {
            _ if b == i => return None,
            Some(before) if i == before => Side::Base,
            Some(before) if b == before => Side::Instance,
            Some(_) => terms.later,
            // With no common past, nothing counts as deleted: not a unit, and not a login within one.
            None if i.is_none() => Side::Base,
            None if b.is_none() => Side::Instance,
            None => match (unit, base.has_api_key(), instance.has_api_key()) {
                (Unit::Account, true, false) => Side::Base,
                (Unit::Account, false, true) => Side::Instance,
                _ => elder,
            },
        };
        Some((unit.clone(), winner, if winner == Side::Base { i.is_some() } else { b.is_some() }))
    };
    all.filter_map(verdict).collect()
}

fn units(state: &State, isolate_servers: bool) -> IndexMap<Unit, String> {
    let mut units = state.units();
    units.retain(|unit, _| !(isolate_servers && matches!(unit, Unit::Server(_))));
    units
}

#[cfg(test)]
mod tests;
