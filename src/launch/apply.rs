//! Making the store ready for a launch. Trouble in the store costs a warning, unless Claude would then run
//! under the wrong account, or without an isolation or a deny rule that the user asked for.

use std::path::Path;

use anyhow::{Result, bail};

use super::command::ClaudeCommand;
use super::plan::LaunchPlan;
use super::{explain, fork, generated, lost_rules, requirement, rule_notes};
use crate::claude::entries::SETTINGS;
use crate::failure::Failure;
use crate::lifecycle::prepare::Opened;
use crate::lifecycle::{Event, accounts, collect, handover, logins, prepare, receipts};
use crate::os::tmux::TmuxServer;
use crate::os::{machine, process};
use crate::resolve::env::{self, Env};
use crate::resolve::{Target, Workspace};
use crate::sharing::refresh;
use crate::store::window::{Details, Window};
use crate::store::{Instance, Store};
use crate::user_state::Merger;

/// A launch whose store is ready. The instance stays locked until the `exec`.
pub struct Ready {
    pub command: ClaudeCommand,
    opened: Option<Opened>,
}

impl Ready {
    /// Writes the files that the command names. `notice` is shown inside Claude's window, unless it is empty.
    pub fn finish(&mut self, store: &Store, notice: &str, events: &mut Vec<Event>) -> Result<()> {
        let Some(opened) = &self.opened else { return Ok(()) };
        generated::write(store, &opened.instance, &mut self.command, notice, events)
    }
}

pub fn apply(ws: Workspace, plan: LaunchPlan, events: &mut Vec<Event>) -> Result<Ready> {
    explain::account(&plan.target);
    if let Some(refusal) = plan.refusal() {
        bail!(refusal);
    }
    let LaunchPlan { request, cwd, target, preparation, mut command, fork, .. } = plan;
    let mut merger = Merger::new(ws.store);
    let windows = collect::from_windows(ws.store, &mut merger).unwrap_or_else(|e| {
        events.push(Event::warning(e));
        Default::default()
    });
    let closed = handover::after_windows(ws, windows, events);
    events.extend(lost_rules::renamed(ws, &target));
    events.extend(requirement::warnings(&command.requirements));
    events.extend(check_login(ws, &target));
    let Some(preparation) = preparation else {
        clear(&closed, events);
        if let Some(account) = target.named_account() {
            events.extend(accounts::prepare_folder(ws.store, target.base(), account)?);
        }
        return Ok(Ready { command, opened: None });
    };

    let planned_id = preparation.wanted.id;
    let opened = prepare::open(ws, &target, preparation, events).map_err(suggest_plain)?;
    let instance = &opened.instance;
    log::debug!("instance: {}", instance.dir.display());
    // Another project has taken the planned slot meanwhile, which changes only the paths in the command.
    if instance.id != planned_id {
        command = ClaudeCommand::in_instance(ws, &target, &request, &cwd, instance)?;
    }
    if let Err(e) = rule_notes::save(ws, &target) {
        events.push(Event::warning(format_args!(
            "cannot save which rules this project has, so a move away from them may go unnoticed: {e}"
        )));
    }
    if let Err(e) = receipts::before_launch(ws, &target.project, instance) {
        events.push(Event::warning(format_args!("--usage may miss a conversation once Claude has deleted it: {e}")));
    }
    share_setup(ws.store, instance, events)?;
    merge_state(merger, instance, events);
    if let Err(e) = open_window(ws.store, instance, &cwd, &mut command.env) {
        events.push(Event::warning(format_args!("--windows will not list this window: {e:#}")));
    }
    opened.check_still_there()?;
    if let Some(fork) = fork {
        fork::resume_a_copy(ws, &fork, &target.project, instance, &mut command)?;
    }
    clear(&closed, events);
    // Only a cache: if this write fails, Claude is asked again.
    _ = command.newly_accepted.remember(ws.store);
    Ok(Ready { command, opened: Some(opened) })
}

fn check_login(ws: Workspace, target: &Target) -> Vec<Event> {
    let Some(account) = target.named_account() else { return Vec::new() };
    match logins::check(ws, target.base(), account) {
        Ok(problems) => problems.into_iter().map(Event::from).collect(),
        Err(e) => vec![Event::warning(format_args!("cannot check who this account is: {e:#}"))],
    }
}

fn merge_state(mut merger: Merger, instance: &Instance, events: &mut Vec<Event>) {
    let trouble = match merger.merge(instance) {
        Ok(merged) => merged.unparseable.map(|e| format!("{e}; left as it is")),
        Err(e) => Some(format!("{e:#}; the next launch tries again to share your MCP servers and preferences")),
    };
    events.extend(trouble.map(Event::warning));
    events.extend(merger.warnings.drain(..).map(Event::Warning));
}

fn suggest_plain(error: anyhow::Error) -> anyhow::Error {
    if error.is::<Failure>() {
        return error;
    }
    Failure::general(error).hint("meanwhile, `claudebox --plain` starts Claude on your ordinary config").into()
}

fn share_setup(store: &Store, instance: &Instance, events: &mut Vec<Event>) -> Result<()> {
    let outcome = refresh::refresh(store, instance);
    events.extend(outcome.changes.into_iter().map(Event::Shared));
    if let Some(e) = outcome.isolation_error {
        let failure = Failure::general(format!("cannot isolate what this project's rule lists under `isolate`: {e}"));
        bail!(failure.hint("Claude would run with the shared set-up; mend that, or take it out of `isolate`"));
    }
    if let Some(e) = outcome.layer_error {
        return Err(generated::refusal(e));
    }
    events.extend(outcome.setup_error.map(|e| Event::warning(format_args!("cannot share all of your set-up: {e}"))));
    if let Some(e) = outcome.policy_error {
        events.push(Event::warning(format_args!("cannot share your organisation's cached policy: {e}")));
    }
    if outcome.has_own_settings {
        let file = instance.dir.join(SETTINGS);
        let message = format!(
            "this project has its own {}, so your usual settings and deny rules do not apply here",
            file.display()
        );
        events.push(Event::Warning(Failure::general(message).hint("`claudebox --doctor` says how to mend it").into()));
    }
    Ok(())
}

fn open_window(store: &Store, instance: &Instance, cwd: &Path, env: &mut Env) -> Result<()> {
    let window = store.new_window(instance.id)?;
    env.set(env::WINDOW, &window.id);
    env.set(env::WINDOW_DIR, &window.scratch);
    let details = Details {
        host: machine::THIS.name.clone(),
        root: instance.root.clone(),
        cwd: cwd.into(),
        tty: process::tty(),
        pane: env.path("TMUX_PANE").map(|pane| pane.to_string_lossy().into()),
        account: instance.record.login.account.as_ref().map(|account| account.name.clone()),
        tmux_socket: env.get("TMUX").and_then(TmuxServer::named_by).and_then(|server| server.socket),
    };
    window.open(&details)?;
    Ok(instance.mark_launched()?)
}

fn clear(closed: &[Window], events: &mut Vec<Event>) {
    events.extend(closed.iter().filter_map(|window| window.clear().err()).map(Event::warning));
}
