//! The variables and arguments that Claude gets, with the files that they name. Nothing here writes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::find_claude::Program;
use super::{counterparts, env};
use crate::claude::args;
use crate::claude::entries::SETTINGS;
use crate::claude::settings::{self, Settings};
use crate::model::digest;
use crate::ops::{Event, Workspace};
use crate::resolve::env::Env;
use crate::resolve::{Choice, Target};
use crate::store::Instance;

/// What the command line asks for.
pub struct Request {
    /// `None` launches on the base.
    pub instance: Option<Choice>,
    pub program: Program,
    pub args: Vec<OsString>,
}

pub struct Command {
    pub env: Env,
    pub args: Vec<OsString>,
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
    /// The user's deny and ask rules that do not hold without it.
    pub restrictions: Vec<String>,
}

impl Command {
    pub fn on_base(ws: Workspace, target: &Target, request: &Request) -> Self {
        Self {
            env: env::on_base(&ws.resolver.env, target),
            args: request.args.clone(),
            added_settings: None,
            warnings: Vec::new(),
        }
    }

    pub fn in_instance(ws: Workspace, target: &Target, request: &Request, instance: &Instance) -> Result<Self> {
        let env = env::in_instance(&ws.resolver.env, target, &instance.dir);
        let mut command = Self { env, args: request.args.clone(), added_settings: None, warnings: Vec::new() };
        let flags_at = request.program.first_claude_argument(&request.args);
        let flags_at = flags_at.filter(|&at| args::takes_flags_in_front(&request.args[at..]));
        if request.program == Program::Claude && flags_at.is_some() {
            command.args.splice(..0, target.project.settings.args().iter().map(Into::into));
        }

        // Claude itself reports a file that does not parse.
        let users =
            args::reads_user_settings(&command.args).then(|| Settings::read(&target.base().dir().join(SETTINGS)).ok());
        let added = counterparts::of(&users.flatten().unwrap_or_default(), ws.store, instance);
        if added.settings.0.is_empty() || args::names_a_job(&request.args) {
            return Ok(command);
        }
        match flags_at.map(|at| command.add_settings(at, added.settings, instance, &added.restrictions)) {
            Some(Ok(())) => {}
            Some(Err(e)) => command.warnings.extend(dead_rules(&added.restrictions, &e.to_string())),
            None => command
                .warnings
                .extend(dead_rules(&added.restrictions, "this command takes no --settings from claudebox")),
        }
        Ok(command)
    }

    pub fn generated_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.added_settings.iter().map(|added| &added.file)
    }

    /// A second `--settings` would replace the first, so the user's own is merged in, and wins.
    fn add_settings(
        &mut self,
        at: usize,
        mut all: Settings,
        instance: &Instance,
        restrictions: &[String],
    ) -> std::io::Result<()> {
        let given: Vec<_> = args::values_of(&self.args, settings::FLAG).collect();
        if let Some((_, value)) = given.last() {
            all.merge(read_given(value)?);
        }
        let content = serde_json::to_string_pretty(&all.0)?;
        let file = instance.generated_dir().join(format!("settings-{:016x}.json", digest(content.as_bytes())));
        let args_without = self.args.clone();
        given.into_iter().rev().for_each(|(range, _)| _ = self.args.drain(range));
        self.args.insert(at, OsString::from_iter([settings::FLAG.as_ref(), "=".as_ref(), file.as_os_str()]));
        self.added_settings = Some(AddedSettings { file, content, args_without, restrictions: restrictions.into() });
        Ok(())
    }
}

/// The value of `--settings` is JSON, or a file's path.
fn read_given(value: &OsString) -> std::io::Result<Settings> {
    if value.as_encoded_bytes().trim_ascii_start().starts_with(b"{") {
        return Settings::parse(value.as_encoded_bytes())
            .map_err(|_| std::io::Error::other("the value of --settings is not valid JSON"));
    }
    let file = fs_err::canonicalize(value)?;
    Ok(Settings::read(&file)?.anchored_at(file.parent().unwrap_or(Path::new("/"))))
}

pub fn dead_rules(restrictions: &[String], cause: &str) -> Option<Event> {
    let rules = restrictions.join(", ");
    (!rules.is_empty())
        .then(|| Event::warning(format_args!("{cause}, so these rules do not hold inside the instance: {rules}")))
}
