//! The files that a launch generates in its instance. Each is named after its content, so that a window or a background
//! session keeps the one that it started with.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use super::command::{AddedSettings, ClaudeCommand};
use super::requirement::{self, Effect, Hindrance, Requirement, Topic};
use crate::claude::settings::{self, Settings};
use crate::claude::{args, jobs};
use crate::disposal::{self, Grounds};
use crate::failure::Failure;
use crate::lifecycle::Event;
use crate::model::digest;
use crate::os::{draft, fs};
use crate::resolve::env::{self, Env};
use crate::store::window::Window;
use crate::store::{Instance, Store};

/// In the window's own folder: the output of the hook that shows the launch's messages.
const NOTICE: &str = ".claudebox-notice.json";

/// The window must be on record, so that no other launch deletes these files.
pub fn write(
    store: &Store,
    instance: &Instance,
    command: &mut ClaudeCommand,
    notice: &str,
    events: &mut Vec<Event>,
) -> Result<()> {
    let mut current = Vec::new();
    if let Some(plugins) = &command.plugins {
        plugins.write().map_err(refusal)?;
        current.push(plugins.dir.clone());
    }
    if let Some(AddedSettings { mut settings, at, is_asked_for, is_inline }) = command.added_settings.take() {
        if !notice.is_empty() {
            // If this fails, the text is on stderr all the same.
            _ = add_notice(notice, &command.env, args::starts_in_tmux(&command.args), &mut settings);
        }
        let value = if is_inline { Ok(Some(settings.to_string().into())) } else { write_settings(instance, &settings) };
        match value {
            Ok(None) => {}
            Ok(Some(value)) => {
                args::remove(&mut command.args, settings::FLAG);
                command.args.insert(at, args::with_value(settings::FLAG, &value));
                current.push(value.into());
            }
            Err(e) if is_asked_for => return Err(refusal(e)),
            Err(e) => events.extend(warn_of_counterparts(&command.requirements, e)),
        }
    }
    events.extend(clear_old(store, instance, &current).err().map(Event::warning));
    Ok(())
}

/// The user's deny and ask rules that name the base stop matching if the settings cannot be written.
fn warn_of_counterparts(requirements: &[Requirement], cause: io::Error) -> impl Iterator<Item = Event> + use<> {
    let hindrance = Hindrance::new(Effect::Warn, cause, "mend that, or use `claudebox --plain` meanwhile");
    let carried = requirements.iter().filter(|it| it.topic == Topic::Settings && it.delivery.is_ok());
    requirement::warnings(&Vec::from_iter(
        carried.map(|it| Requirement::defeated(hindrance.clone(), it.topic, &it.what)),
    ))
}

/// Returns the file's path, or `None` if there is nothing to write.
fn write_settings(instance: &Instance, settings: &Settings) -> io::Result<Option<OsString>> {
    if settings.is_empty() {
        return Ok(None);
    }
    let content = serde_json::to_vec_pretty(&settings.0)?;
    let file = instance.generated_dir().join(format!("settings-{:016x}.json", digest(&content)));
    if !file.exists() {
        fs::create_private_dir(&instance.generated_dir())?;
        draft::write(&file, &content)?;
    }
    Ok(Some(file.into()))
}

/// Full-screen Claude hides what was printed before it started. It shows a hook's `systemMessage`, and keeps that from
/// the model. The hook runs again on `/clear`, on `/resume` and in teammates, so it deletes the text once that is shown.
fn add_notice(notice: &str, env: &Env, is_in_tmux: bool, settings: &mut Settings) -> io::Result<()> {
    let Some(folder) = env.path(env::WINDOW_DIR) else { return Ok(()) };
    draft::write_json(&folder.join(NOTICE), &json!({"systemMessage": notice}))?;
    if is_in_tmux {
        settings.set_variable(env::WINDOW_DIR, &folder.to_string_lossy());
    }
    let command = format!(r#"f="${}/{NOTICE}"; if [ -f "$f" ]; then cat "$f"; rm -f "$f"; fi"#, env::WINDOW_DIR);
    let hooks = json!({"SessionStart": [{"hooks": [{"type": "command", "command": command}]}]});
    settings.merge(Settings::only("hooks", hooks));
    Ok(())
}

/// What earlier launches generated may hold a secret that the user has since removed. It stays only while something may
/// still read it.
fn clear_old(store: &Store, instance: &Instance, current: &[PathBuf]) -> io::Result<()> {
    let mut old = fs::entries(&instance.generated_dir())?;
    old.retain(|file| !draft::is_draft(file) && !current.contains(file));
    let is_another = |window: &Window| window.instance == instance.id && window.pid != std::process::id();
    if old.is_empty() || store.windows()?.iter().any(is_another) {
        return Ok(());
    }
    old.iter()
        .filter(|file| !jobs::any_names(&instance.dir, file))
        .try_for_each(|file| disposal::delete(store, file, Grounds::Derived))
}

pub fn refusal(cause: io::Error) -> anyhow::Error {
    let failure = Failure::general(format!("cannot apply this project's rules: {cause}"));
    failure.hint("mend that, or start Claude without them: claudebox --plain").into()
}
