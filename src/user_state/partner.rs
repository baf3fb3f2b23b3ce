//! The state files that an instance's is merged with, and what flows between them.

use std::io;
use std::path::PathBuf;

use super::three_way::{Ancestor, Flow, Flows};
use crate::claude::Base;
use crate::claude::state::Unit;
use crate::os::{draft, fs};
use crate::store::{ACCOUNT_ANCESTOR, Instance, MCP, Record};

pub const ANCESTOR: &str = "ancestor.json";

/// The state file of an instance's base, or of its account.
pub struct Partner {
    pub file: PathBuf,
    pub flows: Flows,
    /// Records what the two agreed on at their last merge.
    pub ancestor_file: PathBuf,
}

impl Partner {
    pub fn base(instance: &Instance) -> Self {
        Self {
            file: instance.base().state_file(),
            flows: base_flows(&instance.record),
            ancestor_file: instance.our_file(ANCESTOR),
        }
    }

    pub fn named_account(instance: &Instance) -> Option<Self> {
        let file = Base::Custom(instance.record.login.account.as_ref()?.dir.clone()).state_file();
        let flows = Flows { servers: Flow::Never, account: account_flow(&instance.record), rest: Flow::Never };
        Some(Self { file, flows, ancestor_file: instance.our_file(ACCOUNT_ANCESTOR) })
    }

    /// The file that holds the instance's login: its named account's, or else its base's.
    pub fn account(instance: &Instance) -> Self {
        Self::named_account(instance).unwrap_or_else(|| Self::base(instance))
    }

    /// A damaged record counts as none, and with none a merge deletes nothing.
    pub fn ancestor(&self) -> io::Result<Option<Ancestor>> {
        fs::read_record(&self.ancestor_file)
    }

    /// Takes units out of the ancestor, so that the next merge does not read their absence as a deletion.
    pub fn forget(&self, is_forgotten: impl Fn(&Unit) -> bool) -> io::Result<()> {
        let Some(mut ancestor) = self.ancestor()? else { return Ok(()) };
        ancestor.units.retain(|unit, _| !is_forgotten(unit));
        if is_forgotten(&Unit::Account) {
            ancestor.login = None;
        }
        draft::write_json(&self.ancestor_file, &ancestor)
    }
}

fn account_flow(record: &Record) -> Flow {
    if record.login.may_mix_accounts { Flow::ToInstance } else { Flow::BothWays }
}

fn base_flows(record: &Record) -> Flows {
    Flows {
        servers: if record.rules.isolates(MCP) { Flow::Never } else { Flow::BothWays },
        account: if record.login.account.is_some() { Flow::Never } else { account_flow(record) },
        rest: Flow::BothWays,
    }
}
