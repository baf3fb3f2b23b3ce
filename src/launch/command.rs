//! The variables and arguments that Claude gets, with the files that they name. Nothing here writes.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::plugins::Plugins;
use super::request::{Program, Request};
use super::{counterparts, env, guard};
use crate::claude::entries::SETTINGS;
use crate::claude::settings::{self, Settings};
use crate::claude::{self, args};
use crate::failure::Failure;
use crate::lifecycle::Event;
use crate::model::digest;
use crate::resolve::env::Env;
use crate::resolve::layer::Layer;
use crate::resolve::{Target, Wanted, Workspace};
use crate::store::Instance;

pub struct Command {
    pub env: Env,
    pub args: Vec<OsString>,
    pub layers: Vec<Layer>,
    pub plugins: Option<Plugins>,
    pub added_settings: Option<AddedSettings>,
    pub warnings: Vec<Event>,
}

/// A file for `--settings`. It is named after its content, so that a window or a background session
/// keeps the one that it started with.
pub struct AddedSettings {
    pub file: PathBuf,
    pub content: String,
    /// The arguments as they would be without it.
    pub args_without: Vec<OsString>,
    pub stakes: Stakes,
}

/// What is lost if the added settings do not reach Claude.
#[derive(Clone)]
pub struct Stakes {
    /// The user's deny and ask rules that name the base.
    rules: Vec<String>,
    /// What the project's rule asks for.
    pub asked_for: Vec<String>,
}

impl Stakes {
    pub fn warning(&self, cause: &str) -> Option<Event> {
        let lost = [&self.asked_for[..], &self.rules].concat().join(", ");
        (!lost.is_empty())
            .then(|| Event::warning(format_args!("{cause}, so these do not hold inside the instance: {lost}")))
    }
}

impl Command {
    fn new(env: Env, request: &Request) -> Self {
        Self {
            env,
            args: request.args.clone(),
            layers: Vec::new(),
            plugins: None,
            added_settings: None,
            warnings: Vec::new(),
        }
    }

    pub fn on_base(ws: Workspace, target: &Target, request: &Request) -> Self {
        let mut command = Self::new(env::on_base(&ws.resolver.env, target), request);
        let rules = &target.project.settings;
        let is_a_session = request.choice.instance != Wanted::Installation && !args::changes_login(&request.args);
        if is_a_session && (!rules.layers.is_empty() || rules.guard()) {
            command.warnings.push(Event::warning("without an instance, this project's layers and guard do not apply"));
        }
        command
    }

    pub fn in_instance(ws: Workspace, target: &Target, request: &Request, instance: &Instance) -> Result<Self> {
        let (rules, config_file) = (&target.project.settings, ws.resolver.config.file.as_deref());
        let mut command = Self::new(env::in_instance(&ws.resolver.env, target, &instance.dir), request);
        let flags_at = request.program.first_claude_argument(&request.args);
        let flags_at = flags_at.filter(|&at| args::takes_flags_in_front(&request.args[at..]));
        if request.program == Program::Claude && flags_at.is_some() {
            command.args.splice(..0, rules.args().iter().map(Into::into));
        }
        command.layers = rules.layers.iter().map(|layer| Layer::read(layer, config_file)).collect::<Result<_, _>>()?;
        command.add_plugins(instance)?;

        let (settings, stakes) = command.settings_to_add(ws, target, instance);
        if settings.0.is_empty() || args::names_a_job(&request.args) {
            return Ok(command);
        }
        match flags_at.map(|at| command.add_settings(at, settings, instance, &stakes)) {
            Some(Ok(())) => {}
            Some(Err(e)) if !stakes.asked_for.is_empty() => return Err(Failure::usage(e).into()),
            Some(Err(e)) => command.warnings.extend(stakes.warning(&e.to_string())),
            None => command.warnings.extend(stakes.warning("claudebox cannot give this command --settings")),
        }
        Ok(command)
    }

    pub fn generated_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.added_settings.iter().map(|added| &added.file).chain(self.plugins.iter().map(|plugins| &plugins.dir))
    }

    fn add_plugins(&mut self, instance: &Instance) -> Result<()> {
        self.plugins = Plugins::of(&self.layers, instance)?;
        if let Some(plugins) = &self.plugins {
            let users = self.env.path(claude::PLUGIN_DIRS);
            let all = users.iter().flat_map(std::env::split_paths).chain(plugins.roots());
            self.env
                .set(claude::PLUGIN_DIRS, std::env::join_paths(all).context("cannot give Claude the layers' plugins")?);
        }
        Ok(())
    }

    /// The layers' settings, the counterparts of rules that name the base, and the guard.
    fn settings_to_add(&self, ws: Workspace, target: &Target, instance: &Instance) -> (Settings, Stakes) {
        let (mut added, mut asked_for) = (Settings::default(), Vec::new());
        for layer in self.layers.iter().filter(|layer| !layer.settings.0.is_empty()) {
            added.merge(layer.settings.clone());
            asked_for.push(layer.dir.join(SETTINGS).display().to_string());
        }
        // Claude itself reports a file of the user's that does not parse.
        let users =
            args::reads_user_settings(&self.args).then(|| Settings::read(&target.base().dir().join(SETTINGS)).ok());
        let mut in_force = users.flatten().unwrap_or_default();
        in_force.merge(added.clone());
        let counterparts = counterparts::of(&in_force, ws.store, instance);
        added.merge(counterparts.settings);
        if target.project.settings.guard() {
            added.merge(guard::settings(ws, instance));
            asked_for.push("the guard".into());
        }
        (added, Stakes { rules: counterparts.restrictions, asked_for })
    }

    /// A second `--settings` would replace the first, so the user's own is merged in, and wins.
    fn add_settings(&mut self, at: usize, mut all: Settings, instance: &Instance, stakes: &Stakes) -> io::Result<()> {
        let given: Vec<_> = args::values_of(&self.args, settings::FLAG).collect();
        if let Some((_, value)) = given.last() {
            all.merge(read_given(value)?);
        }
        let content = serde_json::to_string_pretty(&all.0)?;
        let file = instance.generated_dir().join(format!("settings-{:016x}.json", digest(content.as_bytes())));
        let args_without = self.args.clone();
        given.into_iter().rev().for_each(|(range, _)| _ = self.args.drain(range));
        self.args.insert(at, OsString::from_iter([settings::FLAG.as_ref(), "=".as_ref(), file.as_os_str()]));
        self.added_settings = Some(AddedSettings { file, content, args_without, stakes: stakes.clone() });
        Ok(())
    }
}

/// The value of `--settings` is JSON, or a file's path.
fn read_given(value: &OsString) -> io::Result<Settings> {
    if value.as_encoded_bytes().trim_ascii_start().starts_with(b"{") {
        return Settings::parse(value.as_encoded_bytes())
            .map_err(|_| io::Error::other("the value of --settings is not valid JSON"));
    }
    let file = fs_err::canonicalize(value)?;
    Ok(Settings::read(&file)?.anchored_at(file.parent().unwrap_or(Path::new("/"))))
}
