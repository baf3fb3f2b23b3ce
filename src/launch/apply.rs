//! Making the store ready for a launch. Trouble in the store costs a warning, unless Claude would then run
//! under the wrong account, or without an isolation or a deny rule that the user asked for.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail};

use super::command::ClaudeCommand;
use super::plan::LaunchPlan;
use super::requirement::{self, Effect, Hindrance, Requirement, Topic};
use super::{explain, fork, moves};
use crate::claude::entries::SETTINGS;
use crate::claude::jobs;
use crate::disposal::{self, Grounds};
use crate::failure::Failure;
use crate::lifecycle::prepare::Opened;
use crate::lifecycle::{Event, accounts, collect, handover, prepare};
use crate::os::tmux::TmuxServer;
use crate::os::{draft, fs, machine, process};
use crate::resolve::Workspace;
use crate::resolve::env::{self, Env};
use crate::sharing::refresh;
use crate::store::window::{Details, Window};
use crate::store::{Instance, Store};
use crate::user_state::Merger;

/// A launch with nothing left to do but `exec`. The instance stays locked until then.
pub struct Ready {
    pub env: Env,
    pub args: Vec<OsString>,
    _opened: Option<Opened>,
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
    events.extend(moves::renamed_rules(ws, &target));
    warn_of_defeated(&command.requirements, events);
    let Some(preparation) = preparation else {
        clear(&closed, events);
        if let Some(account) = target.named_account() {
            events.extend(accounts::prepare_folder(ws.store, target.base(), account)?);
        }
        return Ok(Ready { env: command.env, args: command.args, _opened: None });
    };

    let planned_id = preparation.wanted.id;
    let opened = prepare::open(ws, &target, preparation, events).map_err(suggest_plain)?;
    let instance = &opened.instance;
    log::debug!("instance: {}", instance.dir.display());
    // Another project has taken the planned slot meanwhile, which changes only the paths in the command.
    if instance.id != planned_id {
        command = ClaudeCommand::in_instance(ws, &target, &request, &cwd, instance)?;
    }
    if let Err(e) = moves::remember(ws, &target) {
        events.push(Event::warning(format_args!("cannot note this project's rules: {e}")));
    }
    share_setup(ws.store, instance, events)?;
    match merger.merge(instance) {
        Ok(merged) => events.extend(merged.unparseable.map(|e| Event::warning(format_args!("{e}; left as it is")))),
        Err(e) => events.push(Event::warning(format_args!("{e:#}; user-wide state will be merged next time"))),
    }
    events.extend(merger.warnings.drain(..).map(Event::Warning));
    if let Err(e) = open_window(ws.store, instance, &cwd, &mut command.env) {
        events.push(Event::warning(format_args!("cannot record this window: {e:#}")));
    }
    opened.check_still_there()?;
    if let Some(fork) = fork {
        fork::resume_a_copy(ws, &fork, &target.project, instance, &mut command)?;
    }
    clear(&closed, events);
    // With the window on record, no other launch deletes the files that are generated next.
    events.extend(clear_generated(ws.store, instance, &command).err().map(Event::warning));
    write_generated(&mut command, events)?;
    // Only a cache: if this write fails, Claude is asked again.
    _ = command.newly_accepted.remember(ws.store);
    Ok(Ready { env: command.env, args: command.args, _opened: Some(opened) })
}

fn warn_of_defeated(requirements: &[Requirement], events: &mut Vec<Event>) {
    let warnings = requirement::failures(requirements, Effect::Warn);
    events.extend(warnings.into_iter().map(|failure| Event::Warning(failure.into())));
}

fn suggest_plain(error: anyhow::Error) -> anyhow::Error {
    if error.is::<Failure>() {
        return error;
    }
    Failure::general(error).hint("`claudebox --plain` starts Claude without an instance").into()
}

/// What earlier launches generated may hold a secret that the user has since removed. It stays only
/// while something may still read it.
fn clear_generated(store: &Store, instance: &Instance, command: &ClaudeCommand) -> std::io::Result<()> {
    let mut old = fs::entries(&instance.generated_dir())?;
    old.retain(|file| !draft::is_draft(file) && !command.generated_paths().any(|current| current == file));
    let is_another = |window: &Window| window.instance == instance.id && window.pid != std::process::id();
    if old.is_empty() || store.windows()?.iter().any(is_another) {
        return Ok(());
    }
    old.iter()
        .filter(|file| !jobs::any_names(&instance.dir, file))
        .try_for_each(|file| disposal::delete(store, file, Grounds::Derived))
}

fn write_generated(command: &mut ClaudeCommand, events: &mut Vec<Event>) -> Result<()> {
    command.plugins.iter().try_for_each(|plugins| plugins.write()).map_err(refusal)?;
    let Some(added) = command.added_settings.take().filter(|added| !added.file.exists()) else { return Ok(()) };
    let folder = added.file.parent().unwrap_or(&added.file);
    let written = fs::create_private_dir(folder).and_then(|()| draft::write(&added.file, added.content.as_bytes()));
    let Err(e) = written else { return Ok(()) };
    let Some(fallback) = added.fallback else { return Err(refusal(e)) };
    let hindrance = Hindrance::new(Effect::Warn, e, "mend that, or start Claude on the base: claudebox --plain");
    let lost = |rule| Requirement::defeated(hindrance.clone(), Topic::Settings, rule);
    warn_of_defeated(&Vec::from_iter(fallback.lost_rules.iter().map(lost)), events);
    command.args = fallback.args;
    Ok(())
}

fn refusal(cause: std::io::Error) -> anyhow::Error {
    let failure = Failure::general(format!("cannot apply this project's rules: {cause}"));
    failure.hint("mend that, or start Claude without them: claudebox --plain").into()
}

fn share_setup(store: &Store, instance: &Instance, events: &mut Vec<Event>) -> Result<()> {
    let outcome = refresh::refresh(store, instance);
    if let Some(e) = outcome.isolation_error {
        let failure = Failure::general(format!("cannot isolate what this project's rule names: {e}"));
        bail!(failure.hint("Claude would run with the shared set-up; mend that, or take it out of `isolate`"));
    }
    if let Some(e) = outcome.layer_error {
        return Err(refusal(e));
    }
    events.extend(outcome.setup_error.map(|e| Event::warning(format_args!("cannot share all of your set-up: {e}"))));
    events.extend(
        outcome
            .policy_error
            .map(|e| Event::warning(format_args!("cannot share your organisation's cached policy: {e}"))),
    );
    if outcome.in_the_way.iter().any(|name| name == SETTINGS) {
        let file = instance.dir.join(SETTINGS);
        let message =
            format!("{} is not a link, so your own settings and deny rules do not apply here", file.display());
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
