//! Copying into an instance that exists. The job is on record while it runs, so that if it is
//! interrupted, the next launch can finish it.

use anyhow::{Context as _, Result};

use super::retire::Claim;
use super::{amend, fill, moves};
use crate::context::Context;
use crate::history::Report;
use crate::os::process;
use crate::store::instance::{Errand, Id, Instance};
use crate::target::Target;

/// Copies from `source`, or with none from the base. A source whose project is gone is then retired.
pub fn run(cx: &Context, target: &Target, into: &Instance, source: Option<&Instance>) -> Result<Report> {
    let errand = Errand { pid: std::process::id(), source: source.map(|source| source.id.to_string()) };
    amend(cx, into, |meta| meta.errand = Some(errand))?;
    let report = match source {
        Some(source) => adopt(cx, target, into, source)?,
        None => fill::import(cx, target, into, false)?,
    };
    amend(cx, into, |meta| meta.errand = None)?;
    Ok(report)
}

fn adopt(cx: &Context, target: &Target, into: &Instance, source: &Instance) -> Result<Report> {
    let claim = Claim::unused(cx, &source.dir)?.with_context(|| format!("{} has moved", source.dir.display()))?;
    let report = fill::inherit(cx, source, target, into, false)?;
    if report.failures.is_empty() && source.is_root_gone()? {
        moves::retire(claim, source)?;
    }
    Ok(report)
}

/// Finishes the instance's errand, if it has one that nobody is running.
pub fn resume(cx: &Context, target: &Target, into: &Instance) -> Result<Option<Report>> {
    let is_abandoned = |errand: &&Errand| errand.pid == std::process::id() || !process::lives(errand.pid, None);
    let Some(errand) = into.meta.errand.as_ref().filter(is_abandoned) else { return Ok(None) };
    let Some(id) = errand.source.as_deref().and_then(Id::parse) else { return run(cx, target, into, None).map(Some) };

    match cx.store.live_and_trashed_dirs()?.into_iter().find(|dir| Id::at(dir) == Some(id) && *dir != into.dir) {
        Some(dir) => run(cx, target, into, Some(&Instance::load(&dir)?)).map(Some),
        None => amend(cx, into, |meta| meta.errand = None).map(|()| None),
    }
}
