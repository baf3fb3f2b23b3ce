//! Keeping a window's own claudebox commands and launches to what its guard or `recall` lets it see.

use super::request::{Program, Request};
use crate::claude::args::{self, Resumed};
use crate::failure::Failure;
use crate::ownership::route::Route;
use crate::resolve::env::Env;
use crate::resolve::{Project, Wanted};
use crate::store::Confinement;

/// What the commands in a new window of this project will see. A launch inside a launch can only narrow it.
pub fn of_window(user: &Env, project: &Project) -> Option<Confinement> {
    let folder = project.settings.recall().map(Into::into);
    let is_asked_for = folder.is_some() || project.settings.guard();
    let own = is_asked_for.then(|| Confinement { root: project.root.clone(), folder });
    let Some(outer) = user.confinement() else { return own };
    Some(own.filter(|own| own.is_within(&outer)).unwrap_or(outer))
}

/// Refuses a launch from inside a confined window that would reach history which the window may not see. The
/// message does not say whose that is.
pub fn check(user: &Env, request: &Request, route: &Route) -> Result<(), Failure> {
    let Some(confinement) = user.confinement() else { return Ok(()) };
    let is_about_login = request.program == Program::Claude && args::changes_login(&request.args);
    if request.choice.instance == Wanted::Installation || is_about_login {
        return Ok(());
    }
    if matches!(request.resumed(), Some(Resumed::File(_))) {
        let failure = Failure::usage("this window resumes no conversation by its file, which may be another project's");
        return Err(failure.hint("give its id, or run it outside Claude"));
    }
    // A pinned instance may be that of an earlier project at the same root.
    let reached = if !confinement.includes(&route.target.project.root) || route.target.pinned.is_some() {
        "another project's history"
    } else if route.is_on_base {
        "your ordinary config, which holds every project's history"
    } else {
        return Ok(());
    };
    let limit = confinement.describe(|path| path.display().to_string());
    let failure = Failure::usage(format!("{limit}, and that would reach {reached}"));
    Err(failure.hint("run it outside Claude"))
}
