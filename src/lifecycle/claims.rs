//! Keeping the claims on a project's paths up to date. Only its usual instances write them.

use std::io;

use crate::model::Identity;
use crate::ownership::claims;
use crate::resolve::Workspace;
use crate::store::{Instance, LastSeen, Store, Tenure};

/// Claims the paths that are new to `wanted`, and notes which its checkouts have left since `recorded` was written.
pub fn update(ws: Workspace, recorded: Option<&Instance>, wanted: &Instance) -> io::Result<()> {
    if wanted.record.key.name.is_some() {
        return Ok(());
    }
    let (before, now) = (recorded.map(|it| &it.record.seen), &wanted.record.seen);
    for checkout in now.outermost_checkouts() {
        let is_unchanged = |then: &LastSeen| then.lineage == now.lineage && then.identity == now.identity;
        if before.is_some_and(|before| before.checkouts.contains(checkout) && is_unchanged(before)) {
            continue;
        }
        let mut claim = claims::of_checkout(ws, &checkout.path, before, now)?;
        if let Some(tenure) = claim.tenure_of(checkout.id) {
            tenure.lineage = now.lineage.clone();
            tenure.repository = now.identity.as_ref().map(|it| it.id);
        }
        if claim != ws.store.claim(&checkout.path)? {
            ws.store.save_claim(&checkout.path, &claim)?;
        }
    }
    let Some(recorded) = recorded else { return Ok(()) };
    let left = recorded.record.seen.outermost_checkouts().filter(|old| !now.checkouts.contains(old));
    amend(ws.store, left, |tenure| {
        tenure.until = tenure.until.or(Some(ws.store.now));
        tenure.last_launch = recorded.last_launched();
    })
}

/// For an instance that is about to go, and with it the time of its last launch. After `--remove`, the project's next
/// instance starts empty.
pub fn note_departure(store: &Store, instance: &Instance, is_removed: bool) -> io::Result<()> {
    let key = &instance.record.key;
    if key.name.is_some() {
        return Ok(());
    }
    amend(store, instance.record.seen.outermost_checkouts(), |tenure| {
        tenure.last_launch = tenure.last_launch.max(instance.last_launched());
        if is_removed {
            tenure.removed = Some((key.slot(&instance.root, 0), store.now));
        }
    })
}

fn amend<'c>(
    store: &Store,
    checkouts: impl Iterator<Item = &'c Identity>,
    change: impl Fn(&mut Tenure),
) -> io::Result<()> {
    for checkout in checkouts {
        let mut claim = store.claim(&checkout.path)?;
        if let Some(tenure) = claim.tenure_of(checkout.id) {
            change(tenure);
            store.save_claim(&checkout.path, &claim)?;
        }
    }
    Ok(())
}
