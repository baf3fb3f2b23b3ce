//! Working out a launch. Nothing here writes.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::command::ClaudeCommand;
use super::request::{Program, Request};
use super::requirement::{self, Effect};
use super::resume::FormerFolder;
use super::{explain, fork, guard, moves, resume, starting_account};
use crate::claude::args::{self, Resumed};
use crate::claude::jobs;
use crate::failure::Failure;
use crate::ownership::choose::Preparation;
use crate::ownership::route::{Fork, Route};
use crate::ownership::{choose, route};
use crate::resolve::account::ChosenAccount;
use crate::resolve::{Target, Wanted, Workspace};

pub struct LaunchPlan {
    pub request: Request,
    pub cwd: PathBuf,
    pub target: Target,
    /// What has to happen to the instance first. `None` for a launch on the base.
    pub preparation: Option<Preparation>,
    pub command: ClaudeCommand,
    /// Whether the launch follows a conversation or a job away from the current folder.
    pub is_elsewhere: bool,
    /// See [`Route::missing_folder`].
    pub missing_folder: Option<PathBuf>,
    /// Where the resumed conversation ran, if the user has to be told.
    pub former_folder: Option<FormerFolder>,
    pub fork: Option<Fork>,
}

impl LaunchPlan {
    /// The plan for a request typed in `cwd`.
    pub fn new(ws: Workspace, mut request: Request, cwd: &Path) -> Result<Self> {
        if let Some(start) = request.flags_at().and_then(|at| args::resumed_short_id(&request.args[at..]))
            && let Some(id) = route::whole_id(ws, start, cwd)?
        {
            args::set_resumed(&mut request.args, &id);
        }
        let target = Target::at(ws.resolver, ws.store, cwd, &request.choice)?;
        // A login goes straight to where it is kept, past any instance that another account may be using.
        let is_on_base = matches!(request.choice.instance, Wanted::Plain | Wanted::Installation)
            || (request.program == Program::Claude && args::changes_login(&request.args));
        let here = Route { is_on_base, ..Route::to(cwd.into(), target) };
        let plan = Self::build(ws, request, here, false)?;
        let Some(route) = plan.route_to_resumed(ws)? else { return Ok(plan) };
        if args::forks(&plan.request.args) && !args::names_a_job(&plan.request.args) {
            return Self::build(ws, plan.request, route, false);
        }
        let there = Self::for_route(ws, plan.request.clone(), route)?;
        let ids =
            [&plan.preparation, &there.preparation].map(|preparation| preparation.as_ref().map(|it| it.wanted.id));
        // The conversation is about to be copied into this very instance, so the launch stays here.
        if ids[0] == ids[1] {
            let resumed = there.preparation.and_then(|preparation| preparation.resumed);
            return Self::build(ws, plan.request, Route { resumed, ..Route::to(cwd.into(), plan.target) }, false);
        }
        Ok(there)
    }

    /// The plan for a conversation or a job that belongs elsewhere than the current folder.
    pub fn for_route(ws: Workspace, request: Request, route: Route) -> Result<Self> {
        Self::build(ws, request, route, true)
    }

    /// Why the launch will not go ahead, if it will not.
    pub fn refusal(&self) -> Option<Failure> {
        requirement::failures(&self.command.requirements, Effect::Refuse).into_iter().next()
    }

    fn build(ws: Workspace, mut request: Request, route: Route, is_elsewhere: bool) -> Result<Self> {
        guard::check_confinement(&ws.resolver.env, &request, &route)?;
        explain::project(&ws.resolver.config, &route.target);
        let Route { mut cwd, mut target, is_on_base, missing_folder, resumed, fork } = route;
        if request.choice.instance != Wanted::Installation {
            let flag = request.choice.account.as_ref();
            let may_be_new = is_on_base && args::logs_in(&request.args);
            target.account = Some(ChosenAccount::new(ws.resolver, ws.store, &target.project, flag, may_be_new)?);
        }
        let preparation = (!is_on_base).then(|| choose::plan(ws, &target)).transpose()?;
        let preparation = preparation.map(|preparation| Preparation { resumed, ..preparation });
        let mut former_folder = None;
        let mut command = match &preparation {
            Some(preparation) => {
                let mut unmet = moves::lost(ws, preparation, &target, &cwd);
                if let Some(fork) = &fork {
                    fork::use_account_of_its_rule(ws, fork, &mut target)?;
                }
                unmet.extend(starting_account::keep(ws, &request, &cwd, preparation, fork.as_ref(), &mut target));
                unmet.extend(fork.iter().flat_map(|fork| moves::lost_by_fork(ws, fork, &target)));
                unmet.extend(moves::lost_by_resume(ws, &request, preparation, &target));
                former_folder = resume::former_folder(&request, &cwd, preparation, &target);
                if let Some(FormerFolder::KeptWorktree(worktree)) = &former_folder {
                    cwd = resume::enter(worktree, &target, &mut request);
                }
                let mut command = ClaudeCommand::in_instance(ws, &target, &request, &cwd, &preparation.wanted)?;
                command.requirements.append(&mut unmet);
                command
            }
            None => ClaudeCommand::on_base(ws, &target, &request, &cwd),
        };
        let is_elsewhere = is_elsewhere || matches!(former_folder, Some(FormerFolder::KeptWorktree(_)));
        if is_elsewhere {
            command.env.set("PWD", &cwd);
        }
        if request.choice.instance == Wanted::Plain && !args::changes_login(&request.args) {
            command.requirements.extend(moves::lost_account(ws, &target, &cwd));
        }
        if let Some(gone) = &missing_folder
            && !args::names_a_job(&request.args)
        {
            command.requirements.splice(..0, resume::guard_of_host(ws, &target, gone, &cwd));
        }
        Ok(Self { request, cwd, target, preparation, command, is_elsewhere, missing_folder, former_folder, fork })
    }

    /// The way to the conversation or job that the arguments name, unless this instance has it.
    fn route_to_resumed(&self, ws: Workspace) -> Result<Option<Route>> {
        let (Some(preparation), Program::Claude) = (&self.preparation, &self.request.program) else {
            return Ok(None);
        };
        let own = preparation.recorded.as_ref().unwrap_or(&preparation.wanted);
        let args = &self.request.args;
        if let Some(job) = args::job(args) {
            return if jobs::has(&own.dir, job) { Ok(None) } else { route::to_job(ws, job, &self.cwd) };
        }
        let Some(Resumed::Id(id)) = self.request.resumed() else { return Ok(None) };
        let Some(version) = route::find_conversation(ws, &id, own, &self.cwd)? else { return Ok(None) };
        if args::forks(args) {
            let there = route::to_conversation(ws, &version, &self.cwd)?;
            guard::check_confinement(&ws.resolver.env, &self.request, &there)?;
            return Ok(Some(fork::route(version, there.target, Route::to(self.cwd.clone(), self.target.clone()))));
        }
        match self.request.choice.instance {
            Wanted::Named(_) | Wanted::Temp => route::to_copy(ws, &version, &self.target.key, &self.cwd),
            _ => route::to_conversation(ws, &version, &self.cwd),
        }
        .map(Some)
    }
}
