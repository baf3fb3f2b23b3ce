//! What each base's state file held at the last merge, by digest.
//!
//! When that file is deleted or started afresh, the instances still hold its values, but an idle one
//! also holds what the user has since removed or replaced. This record tells the two apart.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::three_way::{self, Flows};
use crate::claude::state::{State, StateFile, Unit};
use crate::model::short_digest;
use crate::os::{draft, fs};
use crate::store::Store;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LastKnown {
    /// See [`State::started`].
    started: Option<String>,
    /// The values that `started` had before each reset.
    started_before: Vec<Option<String>>,
    #[serde(with = "indexmap::map::serde_seq")]
    units: IndexMap<Unit, String>,
    pub login: Option<String>,
}

/// An instance that may still hold the base's values.
pub struct Holder {
    pub state_file: PathBuf,
    /// Which of the instance's values come from the base.
    pub flows: Flows,
}

impl LastKnown {
    /// A damaged record counts as none.
    pub fn read(store: &Store, base_file: &Path) -> Option<Self> {
        fs::read_json(&file(store, base_file)).ok()?
    }

    pub fn update(store: &Store, base_file: &Path, before: Option<&Self>, base: &State) -> io::Result<()> {
        let mut started_before = before.map(|before| before.started_before.clone()).unwrap_or_default();
        if let Some(before) = before
            && before.started != base.started()
        {
            started_before.push(before.started.clone());
        }
        let now = Self { started: base.started(), started_before, units: base.units(), login: base.login() };
        if Some(&now) == before || base.is_empty() {
            return Ok(());
        }
        fs::create_private_dir(&store.bases_dir())?;
        draft::write_json(&file(store, base_file), &now)
    }

    pub fn describes(&self, base: &State) -> bool {
        self.started == base.started()
    }

    /// Whether the base's file with this start time is, or was, the one on record.
    pub fn has_known(&self, started: &Option<String>) -> bool {
        self.started == *started || self.started_before.contains(started)
    }

    /// Whether the file has lost its content. An older copy that the user put back does not count.
    pub fn was_reset(&self, base: &State) -> bool {
        let time = |started: &Option<String>| humantime::parse_rfc3339_weak(started.as_ref()?).ok();
        let is_older = time(&base.started()).zip(time(&self.started)).is_some_and(|(now, then)| now < then);
        base.is_empty() || !(self.has_known(&base.started()) || is_older)
    }

    /// Fetches the files that hold the values which the base had. Where no instance has the very value,
    /// another's will do, except for the login.
    pub fn find_values(&self, holders: impl Iterator<Item = Holder>) -> Vec<(StateFile, Vec<Unit>)> {
        let mut wanted = self.units.clone();
        let mut exact = Vec::new();
        let mut stand_ins = Vec::new();
        let mut has_stand_in = HashSet::from([Unit::Account]);
        for Holder { state_file, flows } in holders {
            // A file that cannot be read has no values to give; its own merge reports it.
            let Ok(file) = StateFile::read(&state_file) else { continue };
            let Ok((mut held, login)) = file.parse().map(|state| (three_way::units(&state, flows), state.login()))
            else {
                continue;
            };
            held.retain(|unit, _| wanted.contains_key(unit));
            let is_exact =
                |unit: &Unit| held[unit] == self.units[unit] || (*unit == Unit::Account && login == self.login);
            let (same, mut others): (Vec<_>, Vec<_>) = held.keys().cloned().partition(is_exact);
            others.retain(|unit| has_stand_in.insert(unit.clone()));
            wanted.retain(|unit, _| !same.contains(unit));
            if !others.is_empty() {
                stand_ins.push((file.clone(), others));
            }
            if !same.is_empty() {
                exact.push((file, same));
            }
            if wanted.is_empty() {
                break;
            }
        }
        // Applied in this order, an exact value replaces its stand-in.
        stand_ins.into_iter().chain(exact).collect()
    }
}

/// Puts the values back. A login made since the reset stays.
pub fn restore<'a>(base: &mut State<'a>, values: &'a [(StateFile, Vec<Unit>)]) -> io::Result<()> {
    for (file, units) in values {
        let holder = file.parse()?;
        let has_new_login = base.has_api_key() || base.account_id().is_some_and(|id| Some(id) != holder.account_id());
        for unit in units {
            if *unit != Unit::Account || !has_new_login {
                base.take_over(unit, &holder);
            }
        }
    }
    Ok(())
}

fn file(store: &Store, base_file: &Path) -> PathBuf {
    store.bases_dir().join(format!("{}.json", short_digest(base_file.as_os_str().as_encoded_bytes())))
}
