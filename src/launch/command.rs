//! The variables and arguments that Claude gets, with the files that they name. Nothing here writes.
//!
//! Each thing that can be asked for has one step in [`ClaudeCommand::in_instance`], which adds what carries it
//! and a [`Requirement`] that says whether it will hold.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::account::AccountCheck;
use super::plugins::Plugins;
use super::request::{Program, Request};
use super::requirement::{Effect, Hindrance, Requirement, Topic};
use super::sources::{Site, Sources};
use super::validate::{self, Accepted};
use super::variables::{self, Parent};
use super::{confine, counterparts, env, guard, layers, recall};
use crate::claude::settings::{self, Settings};
use crate::claude::{self, args, policy};
use crate::model::digest;
use crate::resolve::config::ProjectSettings;
use crate::resolve::env::{Env, confining};
use crate::resolve::layer::Layer;
use crate::resolve::{Target, Wanted, Workspace};
use crate::store::Instance;

pub struct ClaudeCommand {
    pub env: Env,
    pub args: Vec<OsString>,
    pub layers: Vec<Layer>,
    pub plugins: Option<Plugins>,
    pub added_settings: Option<AddedSettings>,
    pub requirements: Vec<Requirement>,
    /// The settings that Claude was asked about for this launch, and accepted.
    pub newly_accepted: Accepted,
}

/// A file for `--settings`. It is named after its content, so that a window or a background session
/// keeps the one that it started with.
pub struct AddedSettings {
    pub file: PathBuf,
    pub content: String,
    /// How to launch if the file cannot be written. `None` if it holds something that a rule or a flag asked for.
    pub fallback: Option<WithoutSettings>,
}

pub struct WithoutSettings {
    pub args: Vec<OsString>,
    /// The user's deny and ask rules that then stop matching.
    pub lost_rules: Vec<String>,
}

/// The settings that a launch adds.
struct Additions {
    /// The user's own `--settings` wins over these.
    added: Settings,
    /// These win over all others.
    overrides: Settings,
    /// Whether no rule or flag asked for anything that they carry.
    is_optional: bool,
}

impl ClaudeCommand {
    fn new(env: Env, request: &Request) -> Self {
        Self {
            env,
            args: request.args.clone(),
            layers: Vec::new(),
            plugins: None,
            added_settings: None,
            requirements: Vec::new(),
            newly_accepted: Accepted::default(),
        }
    }

    pub fn on_base(ws: Workspace, target: &Target, request: &Request, cwd: &Path) -> Self {
        let mut command = Self::new(env::on_base(&ws.resolver.env, target), request);
        if request.choice.instance == Wanted::Installation || args::changes_login(&request.args) {
            return command;
        }
        let rules = &target.project.settings;
        let no_instance = Hindrance::new(Effect::Warn, "this launch has no instance", "leave out --plain to have them");
        for layer in rules.layers() {
            let what = format!("the layer {}", layer.value.display());
            command.requirements.push(Requirement::defeated(no_instance.clone(), Topic::Layers, what));
        }
        if rules.guard() {
            command.requirements.push(Requirement::defeated(no_instance.clone(), Topic::Guard, "the guard"));
        }
        if rules.recall().is_some() {
            command.requirements.push(Requirement::defeated(no_instance, Topic::Recall, recall::WHAT));
        }
        if target.named_account().is_none() || args::starts_no_session(&request.args) {
            return command;
        }

        // With no instance to keep a file in, our settings go on the command line. So the user's own, which may
        // hold secrets, cannot be merged in.
        let site = Site { target, cwd, instance: None };
        let mut sources = Sources::read(&site, &[], &request.args, request.flags_at());
        let has_given = args::values_of(&request.args, settings::FLAG).next().is_some();
        if has_given {
            sources.leave_given_alone();
        }
        let mut overrides = Settings::default();
        let parent = Parent::of(&request.args, &command.env, &sources);
        command.require_account(ws, target, parent, &sources, &mut overrides);
        command.requirements.extend(sources.unchecked());
        if let Some(at) = sources.flags_at.filter(|_| !overrides.0.is_empty()) {
            command.args.insert(at, args::with_value(settings::FLAG, overrides.to_string()));
        }
        command
    }

    pub fn in_instance(
        ws: Workspace,
        target: &Target,
        request: &Request,
        cwd: &Path,
        instance: &Instance,
    ) -> Result<Self> {
        let rules = &target.project.settings;
        let mut command = Self::new(env::in_instance(&ws.resolver.env, target, &instance.dir), request);
        command.add_args(&rules.args(), request);
        if !rules.isolate().is_empty() {
            let what = format!("the isolation of {}", rules.isolate().join(", "));
            command.requirements.push(Requirement::met(Topic::Isolate, what, "by the instance's own entries"));
        }
        let config_file = ws.resolver.config.file.as_deref();
        command.layers = rules.layers().map(|layer| Layer::read(&layer, config_file)).collect::<Result<_, _>>()?;
        let site = Site { target, cwd, instance: Some(instance) };
        let sources = Sources::read(&site, &command.layers, &command.args, request.flags_at());
        let parent = Parent::of(&request.args, &command.env, &sources);

        let mut overrides = Settings::default();
        command.add_plugins(rules, &sources, instance, parent, &mut overrides)?;
        command.confine(ws, target, &mut overrides);
        // A job has had its settings since it began.
        if args::starts_no_session(&request.args) {
            command.requirements.clear();
            return Ok(command);
        }
        command.require_account(ws, target, parent, &sources, &mut overrides);
        command.requirements.extend(sources.unchecked());
        command.requirements.extend(variables::require(rules, parent, &sources, &mut overrides));
        let added = layers::settings(&command.layers, &sources, &mut command.requirements);
        if rules.guard() {
            command.require_guard(&sources);
            overrides.merge(guard::settings(ws, instance, &command.env));
        }
        if let Some(folder) = rules.recall()
            && let Some(plugin) = command.plugins.as_ref().and_then(|plugins| plugins.built_in.as_ref())
        {
            command.requirements.push(recall::require(plugin, folder, &sources, &mut overrides));
        }
        let is_optional = added.0.is_empty() && overrides.0.is_empty() && command.plugins.is_none();
        if parent == Parent::Tmux && !is_optional {
            variables::add_ours(&command.env, rules, &sources, &mut overrides);
        }
        command.give_settings(ws, Additions { added, overrides, is_optional }, &sources, request, instance)?;
        Ok(command)
    }

    /// Merges our settings with the user's own `--settings`, and gives Claude the result if it has anything new.
    fn give_settings(
        &mut self,
        ws: Workspace,
        additions: Additions,
        sources: &Sources,
        request: &Request,
        instance: &Instance,
    ) -> Result<()> {
        let Additions { mut added, overrides, is_optional } = additions;
        let lost_rules = self.add_counterparts(ws, sources, instance, &mut added);

        let mut all = added.clone();
        all.merge(sources.given.clone().map(|given| given.settings).unwrap_or_default());
        let before_renaming = all.0.clone();
        if let Some(plugins) = &self.plugins {
            layers::add_plugin_names(&mut all, &plugins.namespaces, sources, &self.args);
        }
        let has_news = !added.0.is_empty() || !overrides.0.is_empty() || all.0 != before_renaming;
        all.merge(overrides);
        let Some(at) = sources.flags_at else { return Ok(()) };
        if has_news && sources.hindrance().is_none() {
            self.validate(ws, request, sources);
            let fallback = is_optional.then(|| WithoutSettings { args: self.args.clone(), lost_rules });
            self.add_settings(at, &all, instance, fallback)?;
        }
        Ok(())
    }

    fn validate(&mut self, ws: Workspace, request: &Request, sources: &Sources) {
        let validation = validate::for_launch(ws, request, sources.files_merged_into_ours());
        for problem in validation.problems {
            self.requirements.retain(|earlier| earlier.what != problem.what);
            self.requirements.push(problem);
        }
        self.newly_accepted = validation.newly_accepted;
    }

    pub fn generated_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.added_settings.iter().map(|added| &added.file).chain(self.plugins.iter().map(|plugins| &plugins.dir))
    }

    /// Other commands and Claude's own subcommands have no use for the rule's flags, but an editor's Claude has.
    fn add_args(&mut self, flags: &[String], request: &Request) {
        const WHAT: &str = "the rule's args";
        if flags.is_empty() || request.flags_at().is_none() {
            return;
        }
        let is_claude = request.program == Program::Claude;
        if is_claude {
            self.args.splice(..0, flags.iter().map(Into::into));
        }
        let cause = if !is_claude {
            "a Claude that is run by --exec or an editor keeps its own arguments"
        } else if args::opens_agent_view(&request.args) && !flags.iter().all(|flag| args::passes_agent_view(flag)) {
            "the agent view gives its sessions only the flags that `claude agents --help` lists"
        } else {
            return self.requirements.push(Requirement::met(Topic::Args, WHAT, "before yours on the command line"));
        };
        let hindrance = Hindrance::new(Effect::Warn, cause, "a layer's settings.json reaches it");
        self.requirements.push(Requirement::defeated(hindrance, Topic::Args, WHAT));
    }

    /// The variables are in the settings too, which a project's own `env` cannot override, and which reach the
    /// sessions that a tmux server or Claude's daemon starts.
    fn confine(&mut self, ws: Workspace, target: &Target, overrides: &mut Settings) {
        let Some(confinement) = confine::of_window(&ws.resolver.env, &target.project) else { return };
        for (name, path) in confining(&confinement) {
            self.env.set(name, path);
            if let Some(path) = path.to_str() {
                overrides.set_variable(name, path);
            }
        }
    }

    fn add_plugins(
        &mut self,
        rules: &ProjectSettings,
        sources: &Sources,
        instance: &Instance,
        parent: Parent,
        overrides: &mut Settings,
    ) -> Result<()> {
        let taken = || layers::taken_names(&self.env, &self.args, sources, instance);
        let has_recall = rules.recall().is_some();
        self.plugins = layers::plugins(&self.layers, has_recall, taken, sources, instance, &mut self.requirements)?;
        let Some(plugins) = &self.plugins else { return Ok(()) };
        let folders = layers::users_plugin_folders(&self.env, sources).into_iter().chain(plugins.roots());
        let list = std::env::join_paths(folders).context("cannot give Claude the layers' plugins")?;
        if parent != Parent::Launch || sources.variable(claude::PLUGIN_DIRS).is_some() {
            overrides.set_variable(claude::PLUGIN_DIRS, &list.to_string_lossy());
        }
        self.env.set(claude::PLUGIN_DIRS, list);
        Ok(())
    }

    fn require_account(
        &mut self,
        ws: Workspace,
        target: &Target,
        parent: Parent,
        sources: &Sources,
        overrides: &mut Settings,
    ) {
        let Some(account) = target.named_account() else { return };
        let check = AccountCheck {
            account,
            rules: &target.project.settings,
            user: &ws.resolver.env,
            sources,
            parent,
            enters_worktree: args::worktree(&self.args).is_some(),
        };
        self.requirements.insert(0, check.run(&mut self.env, overrides));
    }

    fn require_guard(&mut self, sources: &Sources) {
        let policy_file = sources.policy.enabling(policy::ONLY_ITS_RULES);
        let voided = policy_file.map(|file| Hindrance::policy(Effect::Refuse, file, policy::ONLY_ITS_RULES));
        let how = "by deny rules; scripts get past it unless Claude's sandbox is on too";
        self.requirements.push(Requirement::unless(sources.hindrance().or(voided), Topic::Guard, "the guard", how));
    }

    /// Adds the counterparts of rules that name the base, and returns the deny and ask rules that need them.
    fn add_counterparts(
        &mut self,
        ws: Workspace,
        sources: &Sources,
        instance: &Instance,
        added: &mut Settings,
    ) -> Vec<String> {
        let mut in_force = sources.shared.clone().map(|shared| shared.settings).unwrap_or_default();
        in_force.merge(added.clone());
        let counterparts = counterparts::of(&in_force, ws.store, instance);
        added.merge(counterparts.settings);
        let hindrance = sources.hindrance().map(|hindrance| hindrance.with_effect(Effect::Warn));
        for rule in &counterparts.restrictions {
            let how = "by --settings, for the same path in the instance";
            self.requirements.push(Requirement::unless(hindrance.clone(), Topic::Settings, rule, how));
        }
        counterparts.restrictions
    }

    /// A second `--settings` would replace the first, so `all` takes the place of the user's own.
    fn add_settings(
        &mut self,
        at: usize,
        all: &Settings,
        instance: &Instance,
        fallback: Option<WithoutSettings>,
    ) -> Result<()> {
        let content = serde_json::to_string_pretty(&all.0)?;
        let file = instance.generated_dir().join(format!("settings-{:016x}.json", digest(content.as_bytes())));
        args::remove(&mut self.args, settings::FLAG);
        self.args.insert(at, args::with_value(settings::FLAG, &file));
        self.added_settings = Some(AddedSettings { file, content, fallback });
        Ok(())
    }
}
