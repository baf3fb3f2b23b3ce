//! The variables and arguments that Claude gets, with the files that they name. Nothing here writes.
//!
//! Each thing that can be asked for has one step in [`ClaudeCommand::in_instance`]. The step adds whatever carries that
//! thing to Claude, and a [`Requirement`] that says whether it will hold.

use std::ffi::OsString;
use std::mem;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::account::AccountCheck;
use super::env::{self, EnvSource};
use super::plugins::Plugins;
use super::request::{Program, Request};
use super::requirement::{Effect, Hindrance, Requirement, Topic};
use super::sources::{Site, Sources};
use super::validate::{self, Accepted};
use super::{apart, cd, confinement, counterparts, guard, layers, recall};
use crate::claude::args::Resumed;
use crate::claude::settings::{self, Settings};
use crate::claude::{self, args, jobs};
use crate::resolve::ProjectSettings;
use crate::resolve::env::{Env, confining};
use crate::resolve::layer::Layer;
use crate::resolve::{Target, Wanted, Workspace};
use crate::store::Instance;

/// Linux takes no argument of more than 128 KiB.
const LONGEST_INLINE: usize = 120_000;

#[derive(Default)]
pub struct ClaudeCommand {
    pub env: Env,
    /// Without the flag for `added_settings`.
    pub args: Vec<OsString>,
    pub layers: Vec<Layer>,
    pub plugins: Option<Plugins>,
    /// `None` if the launch cannot give Claude any.
    pub added_settings: Option<AddedSettings>,
    pub requirements: Vec<Requirement>,
    /// The memory folder that the user's settings choose, as they spell it.
    pub chosen_memory: Option<PathBuf>,
    /// The settings that Claude was asked about for this launch, and accepted.
    pub newly_accepted: Accepted,
}

/// What goes into the launch's `--settings`, in place of the user's own.
pub struct AddedSettings {
    pub settings: Settings,
    /// Where the flag goes among the arguments.
    pub at: usize,
    /// Whether they hold something that a rule or a flag asked for, without which Claude must not start.
    pub is_asked_for: bool,
    /// Whether they go on the command line, as the user's own did. Those may hold a token that is not to reach the disk.
    pub is_inline: bool,
}

impl ClaudeCommand {
    pub fn in_instance(
        ws: Workspace,
        target: &Target,
        request: &Request,
        cwd: &Path,
        instance: &Instance,
    ) -> Result<Self> {
        let rules = &target.project.settings;
        let mut command = Self {
            env: env::in_instance(&ws.resolver.env, target, &instance.dir),
            args: request.args.clone(),
            layers: rules.layers().map(|layer| Layer::read(&layer, &ws.resolver.config)).collect::<Result<_, _>>()?,
            ..Self::default()
        };
        command.add_args(&rules.args(), request);
        command.note_isolation(&rules.isolate());

        let mut builder = Builder::new(ws, Site { target, cwd, instance: Some(instance) }, request, command);
        builder.add_plugins(instance)?;
        builder.confine();
        if args::starts_no_session(&request.args) {
            // A job that runs already keeps the settings that it began with.
            return Ok(Self { requirements: Vec::new(), ..builder.command });
        }
        builder.enforce_account();
        builder.enforce_variables();
        builder.add_layer_settings();
        builder.add_guard(instance);
        builder.add_recall();
        builder.add_settings_file(instance);
        let chosen_memory = builder.sources.users_own().filter_map(|file| file.settings.memory_folder()).last();
        builder.command.chosen_memory = chosen_memory.map(Into::into);
        Ok(builder.command)
    }

    pub fn on_base(ws: Workspace, target: &Target, request: &Request, cwd: &Path) -> Self {
        let env = env::on_base(&ws.resolver.env, target);
        let mut command = Self { env, args: request.args.clone(), ..Self::default() };
        if request.choice.instance == Wanted::Installation || args::changes_login(&request.args) {
            return command;
        }
        command.requirements = lost_without_instance(&target.project.settings);
        if target.named_account().is_none() || args::starts_no_session(&request.args) {
            return command;
        }

        // With no instance to keep a file in, the overrides go on the command line. The user's own `--settings` may
        // hold secrets, so it cannot be merged in there.
        let mut builder = Builder::new(ws, Site { target, cwd, instance: None }, request, command);
        if args::values_of(&request.args, settings::FLAG).next().is_some() {
            builder.sources.leave_given_alone();
        }
        builder.enforce_account();
        if let Some(at) = builder.sources.flags_at
            && !builder.overrides.is_empty()
        {
            builder.command.args.insert(at, args::with_value(settings::FLAG, builder.overrides.to_string()));
        }
        builder.command
    }

    /// Other programs and Claude's own subcommands have no use for the rule's flags, so those launches get no warning.
    fn add_args(&mut self, flags: &[String], request: &Request) {
        if flags.is_empty() || request.flags_at().is_none() {
            return;
        }
        let is_claude = request.program == Program::Claude;
        if is_claude {
            self.args.splice(..0, flags.iter().map(Into::into));
        }
        let cause = if !is_claude {
            Some("claudebox adds no flags to the command of an editor or of --exec")
        } else if args::opens_agent_view(&request.args) && !flags.iter().all(|flag| args::passes_agent_view(flag)) {
            Some("the agent view gives its sessions only the flags that `claude agents --help` lists")
        } else {
            None
        };
        let hindrance =
            cause.map(|cause| Hindrance::new(Effect::Warn, cause, "say the same in a layer's settings.json"));
        let how = "before yours on the command line";
        self.requirements.push(Requirement::unless(hindrance, Topic::Args, "the rule's args", how));
    }

    /// `sharing` does the isolating, by leaving out the links to the base.
    fn note_isolation(&mut self, entries: &[String]) {
        if !entries.is_empty() {
            let what = format!("the isolation of {}", entries.join(", "));
            let how = "which this project does not share with the others";
            self.requirements.push(Requirement::met(Topic::Isolate, what, how));
        }
    }
}

fn lost_without_instance(rules: &ProjectSettings) -> Vec<Requirement> {
    let mut lost: Vec<_> =
        rules.layers().map(|layer| (Topic::Layers, format!("the layer {}", layer.value.display()))).collect();
    if rules.guard() {
        lost.push((Topic::Guard, guard::WHAT.into()));
    }
    if rules.recall().is_some() {
        lost.push((Topic::Recall, recall::WHAT.into()));
    }
    let hindrance = Hindrance::new(Effect::Warn, "--plain uses your ordinary config", "leave out --plain to have them");
    lost.into_iter().map(|(topic, what)| Requirement::defeated(hindrance.clone(), topic, what)).collect()
}

/// A command in the making, for the steps that depend on Claude's settings.
struct Builder<'a> {
    ws: Workspace<'a>,
    site: Site<'a>,
    rules: &'a ProjectSettings,
    request: &'a Request,
    sources: Sources,
    env_source: EnvSource,
    /// Settings that yield to the user's own `--settings`.
    defaults: Settings,
    /// Settings that win over the user's own `--settings`.
    overrides: Settings,
    command: ClaudeCommand,
}

impl<'a> Builder<'a> {
    fn new(ws: Workspace<'a>, site: Site<'a>, request: &'a Request, mut command: ClaudeCommand) -> Self {
        let sources = Sources::read(&site, &command.layers, &command.args, request.flags_at());
        command.requirements.extend(sources.unchecked());
        Self {
            ws,
            site,
            rules: &site.target.project.settings,
            request,
            env_source: EnvSource::of(&request.args, &command.env, &sources),
            sources,
            defaults: Settings::default(),
            overrides: Settings::default(),
            command,
        }
    }

    fn add_plugins(&mut self, instance: &Instance) -> Result<()> {
        let ClaudeCommand { env, args, layers, plugins, requirements, .. } = &mut self.command;
        let has_recall = self.rules.recall().is_some();
        if !has_recall && !layers.iter().any(Layer::needs_plugin) {
            return Ok(());
        }
        let taken = layers::taken_names(env, args, &self.sources, instance);
        *plugins = layers::plugins(layers, has_recall, &taken, &self.sources, instance, requirements)?;
        let Some(plugins) = plugins else { return Ok(()) };

        let folders = layers::users_plugin_folders(env, &self.sources).into_iter().chain(plugins.roots());
        let list = std::env::join_paths(folders).context("cannot give Claude the layers' plugins")?;
        if self.env_source != EnvSource::Launch || self.sources.variable(claude::PLUGIN_DIRS).is_some() {
            self.overrides.set_variable(claude::PLUGIN_DIRS, &list.to_string_lossy());
        }
        env.set(claude::PLUGIN_DIRS, list);
        Ok(())
    }

    /// The confining variables go into the settings too. There a project's own `env` cannot override them, and they
    /// reach the sessions that a tmux server or Claude's daemon starts.
    fn confine(&mut self) {
        let Some(confinement) = confinement::of_new_window(&self.ws.resolver.env, &self.site.target.project) else {
            return;
        };
        for (name, path) in confining(&confinement) {
            self.command.env.set(name, path);
            if let Some(path) = path.to_str() {
                self.overrides.set_variable(name, path);
            }
        }
    }

    fn enforce_account(&mut self) {
        let Some(account) = self.site.target.named_account() else { return };
        let check = AccountCheck {
            account,
            rules: self.rules,
            user: &self.ws.resolver.env,
            sources: &self.sources,
            has_unseen_sources: self.env_source != EnvSource::Launch || args::worktree(&self.command.args).is_some(),
        };
        self.command.requirements.insert(0, check.enforce(&mut self.command.env, &mut self.overrides));
    }

    fn enforce_variables(&mut self) {
        let requirements = env::enforce_rules(self.rules, self.env_source, &self.sources, &mut self.overrides);
        self.command.requirements.extend(requirements);
    }

    fn add_layer_settings(&mut self) {
        for layer in &self.command.layers {
            self.command.requirements.extend(layers::requirements(layer, &self.sources));
            self.defaults.merge(layer.settings.clone());
        }
    }

    fn add_guard(&mut self, instance: &Instance) {
        if self.rules.guard() {
            self.command.requirements.push(guard::requirement(&self.sources));
            self.overrides.merge(guard::settings(self.ws, instance, &self.command.env));
        }
    }

    fn add_recall(&mut self) {
        if let Some(folder) = self.rules.recall()
            && let Some(plugin) = self.command.plugins.as_ref().and_then(|plugins| plugins.built_in.as_ref())
        {
            self.command.requirements.push(recall::requirement(plugin, folder, &self.sources));
            self.overrides.merge(recall::settings(plugin));
        }
    }

    /// A second `--settings` would replace the first, so one file with everything takes the place of the user's own.
    fn add_settings_file(&mut self, instance: &Instance) {
        let is_asked_for = !self.defaults.is_empty() || !self.overrides.is_empty() || self.command.plugins.is_some();
        if is_asked_for && self.env_source == EnvSource::Tmux {
            env::copy_into_settings(&self.command.env, self.rules, &self.sources, &mut self.overrides);
        }
        let carried = counterparts::add(&self.sources, self.site.cwd, self.ws.store, instance, &mut self.defaults);
        self.command.requirements.extend(carried);

        let settings = self.settings_to_build_on(instance);
        let asks = self.rules.chosen_guard().is_none();
        if asks {
            self.command.requirements.push(apart::requirement(settings.as_ref().err().cloned(), &self.sources));
        }
        let (Ok(mut settings), Some(at)) = (settings, self.sources.flags_at) else { return };
        if asks {
            settings.merge(apart::settings(self.ws, &self.site, instance, &self.sources, &settings));
        }
        settings.merge(cd::settings(&self.ws.resolver.config, &self.site, &self.sources));
        // What a rule adds may be a secret too, which `ps` would show. tmux takes only a short command line.
        let is_inline = self.sources.given.as_ref().is_some_and(|given| given.path == Path::new(settings::FLAG))
            && !is_asked_for
            && self.env_source != EnvSource::Tmux
            && settings.to_string().len() < LONGEST_INLINE;
        self.command.added_settings = Some(AddedSettings { settings, at, is_asked_for, is_inline });
    }

    /// All that was asked for, to which the launch may add what nobody asked for. An error says why it may not.
    fn settings_to_build_on(&mut self, instance: &Instance) -> Result<Settings, Hindrance> {
        if let Some(hindrance) = self.sources.hindrance() {
            return Err(hindrance);
        }
        if let Some(merged) = self.merge_settings() {
            let is_at_stake =
                merged.restricts() || merged.chooses_payer() || self.site.target.named_account().is_some();
            // If Claude rejects a file, that replaces the requirement which said that its settings hold.
            for problem in self.validate(if is_at_stake { Effect::Refuse } else { Effect::Warn }) {
                self.command.requirements.retain(|earlier| earlier.what != problem.what);
                self.command.requirements.push(problem);
            }
            return Ok(merged);
        }

        // Nothing needs the flag, so it must leave the meaning of the command line as it is.
        let args = self.request.claude_args();
        if !args::runs_conversation(args) || may_wake_job(args, instance) {
            return Err(Hindrance::new(Effect::Mention, "this command starts no conversation", "none is needed"));
        }
        self.validate(Effect::Mention).into_iter().try_for_each(|problem| problem.delivery.map(drop))?;
        Ok(self.sources.given_settings())
    }

    fn validate(&mut self, effect: Effect) -> Vec<Requirement> {
        validate::for_launch(self.ws, self.request, &self.sources, effect, &mut self.command.newly_accepted)
    }

    /// The defaults, then the user's own `--settings`, then the overrides. `None` if that adds nothing to the user's own.
    fn merge_settings(&mut self) -> Option<Settings> {
        let given = self.sources.given_settings();
        let adds_settings = !self.defaults.is_empty() || !self.overrides.is_empty();
        let mut merged = mem::take(&mut self.defaults);
        merged.merge(given.clone());
        if let Some(plugins) = &self.command.plugins {
            layers::add_plugin_names(&mut merged, &plugins.namespaces, &self.sources);
        }
        merged.merge(mem::take(&mut self.overrides));
        if adds_settings || merged.0 != given.0 { Some(merged) } else { None }
    }
}

/// Given any flag, Claude goes on with a background job in a copy.
fn may_wake_job(args: &[OsString], instance: &Instance) -> bool {
    args::starts_in_daemon(args)
        && match args::resumed(args) {
            Some(Resumed::Id(id)) => jobs::has(&instance.dir, &id),
            other => other.is_some(),
        }
}
