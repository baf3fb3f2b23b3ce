//! What a project has lost by a move or a restore to where its rules do not reach.

use std::path::Path;

use super::requirement::{Effect, Hindrance, Requirement, Topic};
use crate::resolve::Target;
use crate::store::FormerRules;

/// A launch that goes ahead takes `former` off the record, so each of these is said once.
pub fn lost(former: &FormerRules, target: &Target) -> Vec<Requirement> {
    let rules = &target.project.settings;
    let cause = if former.root == target.project.root {
        "this project's history was restored, and no rule gives it the same here".into()
    } else {
        format!("this project was at {}, and no rule gives it the same here", former.root.display())
    };
    let mut lost = Vec::new();
    if let Some(name) = former.account.as_deref()
        && target.account.as_ref().is_some_and(|chosen| chosen.is_by_default())
    {
        let fix =
            format!("mend the rule in the config, or choose once: claudebox --account {name} (or --account default)");
        let hindrance = Hindrance::new(Effect::Refuse, &cause, fix);
        lost.push(Requirement::defeated(hindrance, Topic::Account, format_args!("the account {name}")));
    }
    let hindrance = Hindrance::new(Effect::Warn, cause, "to keep them, mend the rule's path in the config");
    if former.guard && rules.guard.is_none() {
        lost.push(Requirement::defeated(hindrance.clone(), Topic::Guard, "the guard"));
    }
    // On another machine, the same layer may lie at another path.
    let is_kept = |layer: &Path| rules.layers.iter().any(|it| it.value.file_name() == layer.file_name());
    for layer in former.layers.iter().filter(|layer| !is_kept(layer)) {
        lost.push(Requirement::defeated(
            hindrance.clone(),
            Topic::Layers,
            format_args!("the layer {}", layer.display()),
        ));
    }
    for entry in former.isolate.iter().filter(|entry| !rules.isolate().contains(entry)) {
        lost.push(Requirement::defeated(hindrance.clone(), Topic::Isolate, format_args!("the isolation of {entry}")));
    }
    lost
}
