//! The names and ids that a shell can complete.

use anyhow::Result;

use crate::catalog::{self, Conversation, Place};
use crate::claude::turns;
use crate::commands::context::{self, Context};
use crate::model::{Account, Id};
use crate::ownership::Projects;
use crate::ownership::ids::Ids;
use crate::resolve::account;
use crate::store::{self, Instance, Key};

/// Words, each with a description.
pub type Words = Vec<(String, String)>;

/// Each title costs a read, and a longer list helps nobody.
const MOST_CONVERSATIONS: usize = 40;

pub fn accounts(cx: &Context) -> Words {
    let named = account::all(&cx.resolver, &cx.store).into_iter().flatten();
    // A confined window has only the rules of the projects that it sees.
    let is_ruled = |account: &Account| cx.resolver.config.rules_with_account(&account.name).next().is_some();
    let named = named.filter(|account| cx.store.confinement.is_none() || is_ruled(account));
    let named = named.map(|account| (account.name.to_string(), cx.short(&account.dir)));
    [(Account::DEFAULT.into(), "the base's own login".into())].into_iter().chain(named).collect()
}

/// The names of this project's instances.
pub fn instance_names(cx: &Context) -> Result<Words> {
    let names = instances_here(cx)?.into_iter().filter_map(|instance| instance.record.key.name);
    Ok(names.map(|name| (name.to_string(), String::new())).collect())
}

pub fn instance_ids(cx: &Context) -> Result<Words> {
    let project = |dir: &_| store::recorded_root(dir).map_or("?".into(), |root| cx.short(&root));
    let dirs = cx.store.live_and_trashed_dirs()?.into_iter();
    let ids = Ids::of(&cx.store);
    Ok(dirs.filter(|dir| Id::at(dir).is_some()).map(|dir| (ids.of_dir(&dir), project(&*dir))).collect())
}

/// The latest conversations whose ids begin with `start`, with their titles: this project's, or else any.
pub fn conversations(cx: &Context, start: &str) -> Result<Words> {
    let latest = |conversations: Vec<Conversation>| -> Words {
        let all = conversations.into_iter().filter_map(|versions| versions.0.into_iter().next());
        let with_title = |version: catalog::TranscriptCopy| {
            let id = version.transcript.id().filter(|id| id.starts_with(start))?;
            Some((id.into(), turns::title(&version.transcript.file).unwrap_or_default()))
        };
        all.filter_map(with_title).take(MOST_CONVERSATIONS).collect()
    };
    let places = instances_here(cx)?.into_iter().map(|instance| Place::Instance(instance.into())).collect();
    let here = latest(catalog::conversations(places).0);
    Ok(if here.is_empty() { latest(cx.attribution(&Projects::All)?.list(&Projects::All)?) } else { here })
}

fn instances_here(cx: &Context) -> Result<Vec<Instance>> {
    Ok(cx.store.find(&[Key::Root(&cx.resolver.project_at(&context::cwd()?).root)]))
}
