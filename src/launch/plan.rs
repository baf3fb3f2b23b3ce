//! Working out a launch. Nothing here writes.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::command::ClaudeCommand;
use super::former_folder::{self, FormerFolder};
use super::request::{Program, Request};
use super::requirement::{self, Effect};
use super::resume::Resume;
use super::{confinement, explain, fork, lost_rules, starting_account};
use crate::claude::args::{self, Resumed};
use crate::claude::{jobs, settings};
use crate::failure::Failure;
use crate::model::Id;
use crate::os::path::resolve;
use crate::ownership::choose::{self, Preparation};
use crate::ownership::route::{self, Fork, Route};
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
        if let Some(start) = args::resumed_short_id(request.claude_args())
            && let Some(id) = route::whole_id(ws, start, cwd)?
        {
            args::set_resumed(&mut request.args, &id);
        }
        let mut project = ws.resolver.project_typed_in(cwd);
        if let Some(name) = args::worktree(request.claude_args()) {
            let worktree = resolve(&settings::worktree_dir(&project.natural_root, name));
            project.add_launch_folder(&worktree, &ws.resolver.config);
        }
        let target = Target::chosen(ws.resolver, ws.store, project, &request.choice)?;
        // A login goes straight to where it is kept, past any instance that another account may be using.
        let is_on_base =
            matches!(request.choice.instance, Wanted::Plain | Wanted::Installation) || request.changes_login();
        let here = Self::build(ws, request, Route { is_on_base, ..Route::to(cwd.into(), target) })?;

        let Some(route) = here.route_to_resumed(ws)? else { return Ok(here) };
        if args::forks(&here.request.args) && !args::names_a_job(&here.request.args) {
            return Self::build(ws, here.request, route);
        }
        let there = Self::for_route(ws, here.request.clone(), route)?;
        if there.instance_id() != here.instance_id() {
            return Ok(there);
        }
        // The conversation is about to be copied into this very instance, so the launch stays here.
        let resumed = there.preparation.and_then(|preparation| preparation.resumed);
        Self::build(ws, here.request, Route { resumed, ..Route::to(cwd.into(), here.target) })
    }

    /// The plan for a conversation or a job that belongs elsewhere than the current folder.
    pub fn for_route(ws: Workspace, request: Request, route: Route) -> Result<Self> {
        let mut plan = Self::build(ws, request, route)?;
        plan.mark_elsewhere();
        Ok(plan)
    }

    /// Why the launch will not go ahead, if it will not.
    pub fn refusal(&self) -> Option<Failure> {
        requirement::failures(&self.command.requirements, Effect::Refuse).into_iter().next()
    }

    fn mark_elsewhere(&mut self) {
        self.is_elsewhere = true;
        self.command.env.set("PWD", &self.cwd);
    }

    fn instance_id(&self) -> Option<Id> {
        self.preparation.as_ref().map(|preparation| preparation.wanted.id)
    }

    fn build(ws: Workspace, request: Request, route: Route) -> Result<Self> {
        confinement::check_launch(&ws.resolver.env, &request, &route)?;
        explain::project(&ws.resolver.config, &route.target);
        let Route { cwd, mut target, is_on_base, missing_folder, resumed, fork } = route;
        if request.choice.instance != Wanted::Installation {
            let flag = request.choice.account.as_ref();
            let may_be_new = is_on_base && args::logs_in(&request.args);
            target.account = Some(ChosenAccount::new(ws.resolver, ws.store, &target.project, flag, may_be_new)?);
        }
        let mut plan = Self {
            request,
            cwd,
            target,
            preparation: None,
            command: ClaudeCommand::default(),
            is_elsewhere: false,
            missing_folder,
            former_folder: None,
            fork,
        };
        if is_on_base {
            plan.run_on_base(ws);
        } else {
            plan.run_in_instance(ws, Preparation { resumed, ..choose::plan(ws, &plan.target)? })?;
        }
        if let Some(gone) = &plan.missing_folder
            && !args::names_a_job(&plan.request.args)
        {
            plan.command.requirements.splice(..0, former_folder::guard_of_host(ws, &plan.target, gone, &plan.cwd));
        }
        Ok(plan)
    }

    fn run_on_base(&mut self, ws: Workspace) {
        let Self { request, cwd, target, command, .. } = self;
        *command = ClaudeCommand::on_base(ws, target, request, cwd);
        if request.choice.instance == Wanted::Plain && !args::changes_login(&request.args) {
            command.requirements.extend(lost_rules::of_plain_launch(ws, target, cwd));
        }
    }

    fn run_in_instance(&mut self, ws: Workspace, preparation: Preparation) -> Result<()> {
        let Self { request, cwd, target, .. } = self;
        let mut unmet = lost_rules::of_project(ws, &preparation, target, cwd);
        if let Some(way) = request.resumed() {
            let resume = Resume { ws, way, request, cwd, preparation: &preparation, fork: self.fork.as_ref() };
            unmet.extend(starting_account::keep(&resume, target)?);
            unmet.extend(lost_rules::of_conversation(&resume, target));
            self.former_folder = former_folder::of(&resume, target);
        }
        if let Some(FormerFolder::KeptWorktree(worktree)) = &self.former_folder {
            *cwd = former_folder::enter(worktree, target, request);
        }
        self.command = ClaudeCommand::in_instance(ws, target, request, cwd, &preparation.wanted)?;
        self.command.requirements.append(&mut unmet);
        self.preparation = Some(preparation);
        if matches!(self.former_folder, Some(FormerFolder::KeptWorktree(_))) {
            self.mark_elsewhere();
        }
        Ok(())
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
            confinement::check_launch(&ws.resolver.env, &self.request, &there)?;
            return Ok(Some(fork::route(version, there.target, Route::to(self.cwd.clone(), self.target.clone()))));
        }
        match self.request.choice.instance {
            Wanted::Named(_) | Wanted::Temp => route::to_copy(ws, &version, &self.target.key, &self.cwd),
            _ => route::to_conversation(ws, &version, &self.cwd),
        }
        .map(Some)
    }
}
