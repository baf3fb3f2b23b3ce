//! `--import`: this project's history, from its base.

use anyhow::{Result, ensure};
use clap::Args;

use super::context::Context;
use super::events;
use super::run::{DryRun, Run};
use crate::failure::ExitStatus;
use crate::lifecycle::{Event, copies, prepare};
use crate::ownership::choose;
use crate::resolve::{Choice, ExtraCopy, Target};
use crate::store::PendingCopy;

#[derive(Args)]
pub struct Import {
    #[command(flatten)]
    dry_run: DryRun,
}

impl Run for Import {
    fn run(self, choice: &Choice) -> Result<ExitStatus> {
        let cx = super::run::with_history()?;
        copy_into(&cx, &cx.target(choice)?, PendingCopy::Import(None).into(), &self.dry_run)
    }
}

/// Makes one copy into the target's instance, or prints its plan.
pub fn copy_into(cx: &Context, target: &Target, extra: ExtraCopy, dry_run: &DryRun) -> Result<ExitStatus> {
    let name = target.key.name.as_deref().map(|name| format!(" ({name})")).unwrap_or_default();
    let heading = |verb: &str, from: &std::path::Path| format!("{verb} from {}{name}", cx.short(from));
    let mut status = ExitStatus::Success;
    let copy = extra.copy.clone();
    let target = &Target { extra_copy: Some(extra), ..target.clone() };
    if dry_run.on {
        for (from, plan) in copies::plans(cx.ws(), target, &choose::plan(cx.ws(), target)?.wanted, &copy)? {
            status = status.and(events::print_plan(&heading("Would copy", &from), plan)?);
        }
        return Ok(status);
    }
    let mut happened = Vec::new();
    let opened =
        choose::plan(cx.ws(), target).and_then(|plan| prepare::open_to_change(cx.ws(), target, plan, &mut happened));
    let mut has_copied = false;
    for event in happened {
        match event {
            Event::Copied { copy: Some(made), from, report, .. } if made == copy => {
                has_copied = true;
                status = status.and(events::print_outcome(&heading("Copied", &from), &report)?);
            }
            Event::Offer(_) => {}
            event => events::tell(cx, target.key.name.as_ref(), vec![event]),
        }
    }
    let is_pending = opened?.instance.record.pending.contains(&copy);
    if let PendingCopy::Adopt { id, .. } = copy {
        ensure!(has_copied || is_pending, "nothing was copied, since the instance {id} was not found again");
    }
    Ok(status.and(ExitStatus::failure_if(is_pending)))
}
