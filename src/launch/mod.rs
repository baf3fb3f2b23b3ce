//! A launch: work out the plan, make the store ready for it, and become Claude.

pub mod plan;
pub mod program;
mod resume;

use std::convert::Infallible;
use std::ffi::OsString;

use anyhow::Result;
use program::Trail;

use crate::claude::entries::SETTINGS;
use crate::context::{self, Context};
use crate::env::{self, Env};
use crate::history::Report;
use crate::lifecycle::{self, Opened, errand};
use crate::os::process;
use crate::store::instance::Instance;
use crate::store::links;
use crate::store::window::{Details, Window};
use crate::sync::{Merged, Merger};
use crate::target::{Choice, Target};
use crate::ui;

pub struct Request {
    /// `None` launches on the base.
    pub instance: Option<Choice>,
    pub program: Program,
    pub args: Vec<OsString>,
}

#[derive(PartialEq)]
pub enum Program {
    Claude,
    Other(OsString),
}

/// Returns only on failure.
pub fn run(cx: &Context, request: Request) -> Result<Infallible> {
    let Request { instance: choice, program, mut args } = request;
    let is_claude = program == Program::Claude;
    let mut trail = Trail::inherited(&cx.env);
    let is_prepared = trail.is_callback() && is_claude && choice == Some(Choice::Usual);
    let program = trail.advance(cx, program)?;
    if is_prepared {
        // What we took for Claude was a shim that has run us again, with everything already in place.
        return Err(trail.exec(Env::default(), &program, &args));
    }

    let target = Target::here(cx, choice.as_ref().unwrap_or(&Choice::Usual))?;
    let mut merger = Merger::new(cx);
    let closed = merger.merge_windows().inspect_err(|e| ui::warn(e)).unwrap_or_default();
    if choice.is_none() {
        clear(&closed);
        return Err(trail.exec(plan::plain_env(cx, &target), &program, &args));
    }

    let opened = lifecycle::open(cx, &target, false)?;
    let Opened { instance, first, .. } = &opened;
    first.iter().for_each(tell_import);
    let mut env = plan::instance_env(cx, &target, &instance.dir);
    // From here on, trouble such as a full disk is no reason to keep the user from their conversations.
    open_window(cx, instance, &closed, &mut env)
        .unwrap_or_else(|e| ui::warn(format_args!("cannot record this window: {e:#}")));
    clear(&closed);
    link_setup(cx, instance);
    match errand::resume(cx, &target, instance) {
        Ok(finished) => finished.iter().for_each(tell_import),
        Err(e) => ui::warn(format_args!("cannot finish an interrupted copy: {e:#}")),
    }
    match merger.merge(instance) {
        Ok(Merged::Done) => {}
        Ok(Merged::Torn(e)) => ui::warn(format_args!("{e}; left as it is")),
        Err(e) => ui::warn(format_args!("{e:#}; user-wide state will be merged next time")),
    }
    if is_claude {
        resume::hint(cx, &target, instance, &args);
        args = plan::with_rule_args(&target, args);
    }
    Err(trail.exec(env, &program, &args))
}

fn tell_import(report: &Report) {
    if report.has_history() {
        ui::note(format_args!("imported this project's history: {}", report.summary()));
    }
    report.tell_exceptions();
    if !report.failures.is_empty() {
        ui::hint("once that is mended, `claudebox --import` fetches the rest");
    }
}

fn open_window(cx: &Context, instance: &Instance, closed: &[Window], env: &mut Env) -> Result<()> {
    let window = cx.store.new_window(instance.id)?;
    env.set(env::WINDOW, &window.id);
    env.set(env::WINDOW_DIR, &window.scratch);
    let details = Details {
        host: process::HOST.clone(),
        root: instance.root.clone(),
        cwd: context::cwd()?,
        tty: process::tty(),
        pane: cx.env.path("TMUX_PANE").map(|pane| pane.to_string_lossy().into()),
    };
    window.open(&details, closed.iter().find(|closed| closed.instance == instance.id))?;
    Ok(instance.mark_launched()?)
}

fn clear(closed: &[Window]) {
    closed.iter().filter_map(|window| window.clear().err()).for_each(ui::warn);
}

fn link_setup(cx: &Context, instance: &Instance) {
    match links::refresh(instance) {
        Ok(in_the_way) if in_the_way.contains(&SETTINGS) => {
            let file = cx.short(&instance.dir.join(SETTINGS));
            ui::warn(format_args!("{file} is not a link, so your own settings and deny rules do not apply here"));
            ui::hint("`claudebox --doctor` says how to mend it");
        }
        Ok(_) => {}
        Err(e) => ui::warn(format_args!("cannot link all of your set-up: {e}")),
    }
}
