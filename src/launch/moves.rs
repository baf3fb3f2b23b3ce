//! What a project has lost by a move or a restore to where its rules do not reach.

use std::path::Path;

use super::requirement::{Effect, Hindrance, Requirement, Topic};
use crate::resolve::Target;
use crate::resolve::account::AccountSource;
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
    let hindrance = Hindrance::new(Effect::Warn, &cause, "to keep them, mend the rule's path in the config");
    if let (Some(name), Some(chosen)) = (former.account.as_deref(), &target.account) {
        let what = format!("the account {name}");
        if chosen.is_by_default() {
            let fix = format!(
                "mend the rule in the config, or choose once: claudebox --account {name} (or --account default)"
            );
            lost.push(Requirement::defeated(Hindrance::new(Effect::Refuse, cause, fix), Topic::Account, what));
        } else if chosen.source == AccountSource::Rule && chosen.name() != name {
            lost.push(Requirement::defeated(hindrance.clone(), Topic::Account, what));
        }
    }
    if former.guard && !rules.guard() {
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
