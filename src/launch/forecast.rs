//! What a launch would copy into its instance before it starts Claude.

use std::path::PathBuf;

use anyhow::Result;

use crate::lifecycle::copies;
use crate::resolve::{Target, Workspace};
use crate::store::{Instance, PendingCopy};
use crate::transfer::Report;

pub struct Forecast<'a> {
    pub copy: &'a PendingCopy,
    /// The base, or the root of the instance, that it copies from.
    pub from: PathBuf,
    pub report: Report,
}

pub fn of<'a>(ws: Workspace, target: &Target, wanted: &'a Instance) -> Result<Vec<Forecast<'a>>> {
    let mut all = Vec::new();
    for copy in &wanted.record.pending {
        let plans = copies::plans(ws, target, wanted, copy)?;
        all.extend(plans.into_iter().map(|(from, plan)| Forecast { copy, from, report: plan.into_forecast() }));
    }
    Ok(all)
}
