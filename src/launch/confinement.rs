//! Holding the claudebox commands and launches inside a window to what that window may see. The guard and `recall` each
//! ask for this.

use super::request::Request;
use crate::claude::args::Resumed;
use crate::failure::Failure;
use crate::ownership::route::Route;
use crate::resolve::env::Env;
use crate::resolve::{Project, Wanted};
use crate::store::Confinement;

/// What the commands in a new window of this project will see. A launch inside a launch can only narrow it.
pub fn of_new_window(user: &Env, project: &Project) -> Option<Confinement> {
    let folder = project.settings.recall().map(Into::into);
    let is_asked_for = folder.is_some() || project.settings.guard();
    let own = Confinement { root: project.root.clone(), folder };
    let outer = user.confinement();
    if is_asked_for && outer.as_ref().is_none_or(|outer| own.is_within(outer)) { Some(own) } else { outer }
}

/// Refuses a launch from inside a confined window that would reach history which the window may not see. The
/// message does not say whose history that is.
pub fn check_launch(user: &Env, request: &Request, route: &Route) -> Result<(), Failure> {
    let Some(confinement) = user.confinement() else { return Ok(()) };
    if request.choice.instance == Wanted::Installation || request.changes_login() {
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
