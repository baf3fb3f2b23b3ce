//! A launch, from the request to the `exec`.

use std::convert::Infallible;

use anyhow::Result;

use super::context::{self, Context};
use super::{events, resume_hint};
use crate::launch::{self, ExecChain, LaunchPlan, Program, Request};
use crate::resolve::Choice;
use crate::resolve::env::Env;

/// Returns only on failure.
pub fn run(cx: &Context, request: Request) -> Result<Infallible> {
    let is_claude = request.program == Program::Claude;
    let mut chain = ExecChain::inherited(&cx.resolver.env);
    let is_prepared = chain.is_callback() && is_claude && request.instance == Some(Choice::Usual);
    let program = chain.advance(&cx.resolver, request.program.clone())?;
    if is_prepared {
        // What we took for Claude was a shim that has run us again, with everything already in place.
        return Err(chain.exec(Env::default(), &program, &request.args));
    }

    let plan = LaunchPlan::new(cx.ws(), request, &context::cwd()?)?;
    cx.warn_if_broken(&plan.target);
    let (target, mut happened) = (plan.target.clone(), Vec::new());
    let ready = launch::apply(cx.ws(), plan, &mut happened);
    events::tell(cx, target.which.name.as_ref(), happened);
    let ready = ready?;
    if let Some(opened) = ready.opened.as_ref().filter(|_| is_claude) {
        resume_hint::tell(cx, &target, &opened.instance, &ready.args);
    }
    Err(chain.exec(ready.env, &program, &ready.args))
}
