//! What each base's state file held at the last merge, by digest.
//!
//! When that file is deleted or started afresh, the instances still hold its values, but an idle one
//! also holds what the user has since removed or replaced. This record tells the two apart.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::partner::{ANCESTOR, Partner};
use super::three_way::{Ancestor, Flow};
use crate::claude::Base;
use crate::claude::state::{State, StateFile, Unit};
use crate::model::short_digest;
use crate::os::{draft, fs};
use crate::store::Store;

#[derive(PartialEq, Serialize, Deserialize)]
pub struct LastKnown {
    /// See [`State::started`].
    started: Option<String>,
    /// The values that `started` had before each reset.
    started_before: Vec<Option<String>>,
    #[serde(with = "indexmap::map::serde_seq")]
    units: IndexMap<Unit, String>,
    login: Option<String>,
}

impl LastKnown {
    pub fn read(store: &Store, base_file: &Path) -> io::Result<Option<Self>> {
        fs::read_record(&file(store, base_file))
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
    fn has_known(&self, started: &Option<String>) -> bool {
        self.started == *started || self.started_before.contains(started)
    }

    /// A base that was reset and then restored continues the one that the ancestor knew, so deletions count again.
    pub fn carry_over(&self, ancestor: &mut Ancestor, base: &State) {
        if self.has_known(&ancestor.base_started) && !base.is_empty() {
            ancestor.base_started = base.started();
        }
    }

    /// Whether the file has lost its content. An older copy that the user put back does not count.
    pub fn was_reset(&self, base: &State) -> bool {
        let time = |started: &Option<String>| humantime::parse_rfc3339_weak(started.as_ref()?).ok();
        let is_older = time(&base.started()).zip(time(&self.started)).is_some_and(|(now, then)| now < then);
        base.is_empty() || !(self.has_known(&base.started()) || is_older)
    }

    /// Fetches the files that hold the values which the base had. Where no instance has the very value,
    /// another's will do, except for the login.
    pub fn find_values(&self, store: &Store, base: &Base) -> anyhow::Result<Vec<(StateFile, Vec<Unit>)>> {
        let mut holders = store.instances()?;
        holders.retain(|holder| holder.base() == base);
        holders
            .sort_by_cached_key(|holder| Reverse(holder.our_file(ANCESTOR).metadata().and_then(|m| m.modified()).ok()));
        let mut wanted = self.units.clone();
        let mut exact = Vec::new();
        let mut stand_ins = Vec::new();
        let mut has_stand_in = HashSet::from([Unit::Account]);
        for holder in holders {
            // A file that cannot be read has no values to give; its own merge reports it.
            let Ok(file) = StateFile::read(&holder.state_file()) else { continue };
            let Ok(state) = file.parse() else { continue };
            let flows = Partner::base(&holder).flows;
            let (mut held, login) = (state.units(), state.login());
            held.retain(|unit, _| wanted.contains_key(unit) && flows.of(unit) == Flow::BothWays);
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
        Ok(stand_ins.into_iter().chain(exact).collect())
    }
}

/// Puts the values back. A login made since the reset stays.
pub fn restore<'a>(base: &mut State<'a>, values: &'a [(StateFile, Vec<Unit>)], now: SystemTime) -> io::Result<()> {
    for (file, units) in values {
        let holder = file.parse()?;
        let has_new_login = base.has_api_key() || base.account_id().is_some_and(|id| Some(id) != holder.account_id());
        for unit in units {
            if *unit != Unit::Account || !has_new_login {
                base.take_over(unit, &holder);
            }
        }
        if base.started().is_none() {
            base.start(now);
        }
    }
    Ok(())
}

fn file(store: &Store, base_file: &Path) -> PathBuf {
    store.bases_dir().join(format!("{}.json", short_digest(base_file.as_os_str().as_encoded_bytes())))
}
