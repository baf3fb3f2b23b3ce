//! Which instance a project, a base and a name add up to.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::claude::{self, Base};
use crate::config::BASE_IN_STORE;
use crate::context::{self, Context};
use crate::os::path::{expand, resolve, tidy};
use crate::os::{mount, process};
use crate::project::Project;
use crate::store::Name;
use crate::store::instance::{FORMAT, Id, Instance, Meta};
use crate::ui::{self, Failure};

/// What the command line asks for.
#[derive(Clone, Default, PartialEq)]
pub enum Choice {
    /// The project's own instance, or the one that we were started from.
    #[default]
    Usual,
    Named(Name),
    Temp,
}

/// Who chose the base.
#[derive(Clone, Copy, PartialEq)]
pub enum Chooser {
    Nobody,
    Variable,
    Rule,
    /// The record of an instance that exists.
    Record,
}

#[derive(Clone)]
pub struct Target {
    pub project: Project,
    pub base: Base,
    /// A custom base as the user spelled it, which on macOS names its Keychain item.
    pub spelling: PathBuf,
    pub chooser: Chooser,
    pub name: Option<Name>,
    pub temp: bool,
}

impl Target {
    /// The target for the current directory.
    pub fn here(cx: &Context, choice: &Choice) -> Result<Self> {
        let project = cx.project_at(&context::cwd()?);
        if let Some(cause) = &project.broken {
            ui::warn(format_args!("{cause}; taking {} as a project of its own", cx.short(&project.natural_root)));
            ui::hint("if its repository has moved, run `git worktree repair` there");
        }
        if let (Some(file), Some(base)) = (&cx.config.file, &project.settings.base)
            && cx.store.holds(&base.value)
        {
            bail!(Failure::usage(format!("{}:{}: {BASE_IN_STORE}", file.display(), base.rule.line)));
        }
        let target = Self::usual(cx, project);
        Ok(match choice {
            Choice::Named(name) => Self { name: Some(name.clone()), ..target },
            Choice::Temp => Self { name: Some(Name::temp()), temp: true, ..target },
            Choice::Usual => match cx.outer.as_ref().and_then(|dir| cx.store.instance_at(dir)) {
                Some(outer) if outer.root == target.project.root && cx.store.is_in_use(&outer.dir)? => {
                    target.like(&outer.meta)
                }
                _ => target,
            },
        })
    }

    pub fn usual(cx: &Context, project: Project) -> Self {
        let default = Base::default_in(&cx.home);
        let variable = cx.env.path(claude::CONFIG_DIR).map(|dir| expand(&dir, &cx.home));
        let absolute = |dir: &Path| std::path::absolute(dir).unwrap_or_else(|_| dir.into());
        let (base, spelling, chooser) = match (&project.settings.base, variable) {
            (Some(rule), _) if resolve(&rule.value) == resolve(default.dir()) => (default, None, Chooser::Rule),
            (Some(rule), _) => (Base::custom(&rule.value), Some(rule.value.clone()), Chooser::Rule),
            (None, Some(dir)) if !cx.store.holds(&absolute(&dir)) => {
                (Base::custom(&absolute(&dir)), Some(dir), Chooser::Variable)
            }
            (None, _) => (default, None, Chooser::Nobody),
        };
        Self { project, base, spelling: spelling.unwrap_or_default(), chooser, name: None, temp: false }
    }

    /// This project's counterpart of a recorded instance: the same name, on the same base.
    pub fn like(&self, meta: &Meta) -> Self {
        let named = Self { name: meta.name.clone(), temp: meta.temp, ..self.clone() };
        if self.base == meta.base {
            return named;
        }
        Self { base: meta.base.clone(), spelling: meta.spelling.clone(), chooser: Chooser::Record, ..named }
    }

    /// The base by the path that plain Claude would record.
    pub fn base_dir(&self) -> PathBuf {
        tidy(if self.spelling.is_absolute() { &self.spelling } else { self.base.dir() })
    }

    pub fn id(&self) -> Id {
        Id::of(&self.project.root, self.name.as_ref(), &self.base)
    }

    /// The instance as a launch here and now would record it.
    pub fn instance(&self, cx: &Context) -> Instance {
        let (id, project) = (self.id(), &self.project);
        let meta = Meta {
            format: FORMAT,
            name: self.name.clone(),
            temp: self.temp,
            base: self.base.clone(),
            spelling: self.spelling.clone(),
            scope: project.settings.scope(),
            isolate: project.settings.isolate().to_vec(),
            share: cx.config.share.clone(),
            host: process::HOST.clone(),
            mount: mount::holding(&project.root),
            identity: project.identity(),
            unsettled: false,
            errand: None,
        };
        Instance { dir: cx.store.instance_dir(id), id, root: project.root.clone(), meta }
    }
}

/// The command that reaches an instance of this name from inside its project.
pub fn command_for(name: Option<&Name>) -> String {
    name.map_or("claudebox".into(), |name| format!("claudebox --instance {}", &**name))
}
