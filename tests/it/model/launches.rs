//! Launches, and holds each launch to the ledger: whether it starts, who pays, and what Claude would see.

use std::collections::BTreeSet;
use std::time::Instant;

use super::checks::{Fault, FaultKind};
use super::ledger::{Cd, Kind, ProjectId};
use super::life::Life;
use super::marks::{self, MarkId};
use super::rules::{self, Rule};
use super::step::{Key, Place, RULED};
use crate::support::*;

pub struct Launched {
    pub instance: PathBuf,
    pub rules: BTreeSet<Rule>,
}

impl Life {
    pub fn launch(&mut self, place: Place) -> Result<Launched, Fault> {
        self.launch_as(place, None)
    }

    /// Launches at `place`, and checks what Claude would see there.
    pub fn launch_as(&mut self, place: Place, account: Option<&str>) -> Result<Launched, Fault> {
        let project = self.ledger.project_at(place);
        let launched = self.start_claude(project, &self.path(place), account, &[])?;
        // Whatever a project has rightly been given, it must keep.
        for mark in self.check_instance(place, &launched.instance)? {
            let mark = &mut self.ledger.marks[mark];
            match mark.cd {
                _ if mark.waits_for.is_some() => {}
                Cd::UnderWay { from, to } if to == place && mark.owed_to.contains(&project) => {
                    mark.cd = Cd::Arrived;
                    if from != project && !mark.has_copies {
                        mark.allowed_in.remove(&from);
                        mark.former_owners.insert(from);
                    }
                }
                Cd::UnderWay { .. } => {}
                Cd::Never | Cd::Arrived => {
                    mark.owed_to.insert(project);
                    mark.is_protected = true;
                }
            }
        }
        Ok(launched)
    }

    /// Where the launch is rightly refused, the user says `--account default` once, and launches again.
    fn start_claude(
        &mut self,
        project: ProjectId,
        cwd: &Path,
        account: Option<&str>,
        args: &[&str],
    ) -> Result<Launched, Fault> {
        self.ledger.allow_for_heirs();
        let parent = self.ledger.parent_of(project);
        let forecast = self.ledger.rules.forecast(project, parent);
        let trash = entries(self.w.store.join("trash"));
        let flag = account.into_iter().flat_map(|name| ["--account", name]);
        let clock = Instant::now();
        let run = self.w.run(cwd, flag.chain(args.iter().copied()));
        self.launch_time = self.launch_time.min(clock.elapsed());

        let context = format!("in {} with {account:?} and {args:?}\n{forecast:?}\n{}", cwd.display(), run.err);
        let demand = |holds: bool, kind: FaultKind, what: &str| kind.unless(holds, || format!("{what}, {context}"));
        if run.code != Some(0) {
            let is_fair = account.is_none() && forecast.may_refuse && run.code == Some(2);
            demand(is_fair && run.err.contains("--account"), FaultKind::Refused, "a launch")?;
            self.start_claude(project, cwd, Some("default"), args)?;
            let again = self.start_claude(project, cwd, None, args);
            return again.map_err(|fault| fault.kind.with(format!("after --account default: {}", fault.detail)));
        }
        demand(account.is_some() || !forecast.must_refuse, FaultKind::NotRefused, "a launch")?;
        let is_fair = |warning: &str| forecast.may_warn && warning.contains("rule");
        let mut warnings = run.err.lines().filter(|line| line.contains("warning"));
        demand(warnings.all(is_fair), FaultKind::Failed, "a warning")?;
        let must_warn = forecast.must_warn && account.is_none();
        demand(!must_warn || run.err.contains("rule"), FaultKind::WrongRules, "no word of the rule")?;

        let call = run.call();
        let rules: BTreeSet<_> = RULED.into_iter().filter(|rule| call.var(&rules::variable(rule)).is_some()).collect();
        let is_foreseen = forecast.must_apply.is_subset(&rules) && rules.is_subset(&forecast.may_apply);
        demand(is_foreseen, FaultKind::WrongRules, &format!("the rules {rules:?}"))?;
        let is_guarded = call.var("CLAUDEBOX_ONLY_ROOT").is_some();
        demand(is_guarded == self.ledger.rules.give(&rules, Key::Guard), FaultKind::WrongRules, "the guard")?;
        let by_rule = if self.ledger.rules.give(&rules, Key::Account) { "work" } else { "default" };
        let payer = account.unwrap_or(by_rule);
        demand(self.is_logged_in_as(payer, &call), FaultKind::WrongLogin, &format!("{payer} should pay"))?;
        self.ledger.rules.note_launch(project, parent, &rules);

        let instance = call.path("CLAUDE_CONFIG_DIR");
        if let Some(before) = &self.ledger.projects[project].instance {
            demand(*before == instance, FaultKind::InstanceMoved, "another config dir")?;
            // An adoption that had to wait for a window ends with its source in the trash.
            let is_as_before = entries(self.w.store.join("trash")).iter().all(|entry| trash.contains(entry));
            demand(is_as_before || self.ledger.has_adopted, FaultKind::InstanceMoved, "more in the trash")?;
        }
        self.ledger.projects[project].instance = Some(instance.clone());
        self.ledger.projects[project].launched_at = self.ledger.root_of(project);
        Ok(Launched { instance, rules })
    }

    /// Goes by all three things that Claude may pay or report with: the token's folder, the key and the name.
    fn is_logged_in_as(&self, account: &str, call: &Call) -> bool {
        let storage = if account == "default" { PathBuf::new() } else { self.w.store.join("accounts").join(account) };
        call.var("CLAUDEBOX_ACCOUNT") == Some(account)
            && call.path("CLAUDE_SECURESTORAGE_CONFIG_DIR") == storage
            && read_json(state(&call.path("CLAUDE_CONFIG_DIR")))["primaryApiKey"] == format!("{account}-key")
    }

    /// The turns that are this project's alone, in conversations of which there is one copy.
    pub fn resumable(&self, place: Place) -> Vec<(MarkId, String)> {
        let due = self.ledger.due(self.ledger.project_at(place));
        let own = due.filter(|(_, mark)| !mark.has_copies && (mark.allowed_in.len() == 1 || mark.cd != Cd::Never));
        own.filter_map(|(id, mark)| match &mark.kind {
            Kind::Turn { conversation } => Some((id, conversation.clone())),
            Kind::Memory | Kind::OwnFile => None,
        })
        .collect()
    }

    pub fn resume(&mut self, place: Place, choice: usize) -> Result<(), Fault> {
        self.ledger.allow_for_heirs();
        let resumable = self.resumable(place);
        let Some((mark, conversation)) = resumable.iter().cycle().nth(choice) else { return Ok(()) };
        let project = self.ledger.project_at(place);
        let launched = self.start_claude(project, &self.w.home.clone(), None, &["--resume", conversation])?;
        let seen = self.check_nothing_foreign(project, marks::under(&launched.instance, &[]))?;
        self.demand(FaultKind::Missing, "after --resume", BTreeSet::from([*mark]).difference(&marks::ids(&seen)))
    }
}
