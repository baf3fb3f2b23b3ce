//! `--find`: any conversation, in any project.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::IsTerminal;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::Result;
use clap::{Args, ValueHint};
use console::{style, truncate_str};
use serde::Serialize;

use super::run::{Json, Run};
use crate::catalog::{self, Conversation, DatedVersion, Hit, Place, Query, Version};
use crate::claude::folder;
use crate::cli::context::{self, Context};
use crate::cli::ui::{self, JsonPath, JsonTime, Table};
use crate::cli::{launching, picker};
use crate::os::fs;
use crate::ownership::Projects;
use crate::ownership::conversations::Attribution;
use crate::resolve::Choice;

/// How many are listed when there is no word and no `--limit`.
const LATEST: usize = 20;

#[derive(Args)]
pub struct Find {
    /// Each must occur in the title or in what was said. Quote a phrase
    #[arg(value_name = "WORD", value_hint = ValueHint::Other)]
    words: Vec<String>,
    /// Only this project's conversations
    #[arg(long)]
    here: bool,
    /// Only those with a turn since then, such as 2w
    #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration, value_hint = ValueHint::Other)]
    since: Option<Duration>,
    /// At most this many
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), value_hint = ValueHint::Other)]
    limit: Option<u32>,
    /// Also search tool calls, their output and subagents
    #[arg(long)]
    tools: bool,
    #[command(flatten)]
    json: Json,
}

#[derive(Serialize)]
struct FindRow {
    id: String,
    root: JsonPath,
    cwd: JsonPath,
    title: String,
    branch: Option<String>,
    updated: JsonTime,
    interactive: bool,
    instance: Option<JsonPath>,
    file: JsonPath,
    snippet: Option<String>,
}

impl Run for Find {
    fn run(self, choice: &Choice) -> Result<u8> {
        let cx = Context::load()?;
        let since = self.since.and_then(|age| cx.store.now.checked_sub(age));
        let (dated, errors) = catalog::by_last_turn(&conversations(&cx, self.here)?, since);
        errors.iter().for_each(ui::warn);
        if !self.json.on && std::io::stdin().is_terminal() && std::io::stdout().is_terminal() {
            self.pick(&cx, choice, dated)
        } else {
            self.list(&cx, &dated)
        }
    }
}

impl Find {
    fn pick(&self, cx: &Context, choice: &Choice, mut conversations: Vec<Vec<DatedVersion>>) -> Result<u8> {
        let mut roots = Roots::new(cx);
        let mut project = |version: &Version| roots.of(version).map(|root| cx.short(&root)).unwrap_or_default();
        for dated in conversations.iter_mut().flatten() {
            dated.labels = [project(&dated.version)].into_iter().chain(dated.branch.clone()).collect();
        }
        let limit = self.limit.map_or(usize::MAX, |limit| limit as usize);
        let candidates = picker::Candidates { conversations: &conversations, with_tools: self.tools, limit };
        match picker::pick(cx, candidates, &self.words)? {
            picker::Picked::Chosen(version) => match launching::resume(cx, choice, &version)? {},
            picker::Picked::Left { had_matches } => Ok((!had_matches).into()),
        }
    }

    fn list(&self, cx: &Context, conversations: &[Vec<DatedVersion>]) -> Result<u8> {
        let usual_limit = if self.words.is_empty() { LATEST } else { usize::MAX };
        let limit = self.limit.map_or(usual_limit, |limit| limit as usize);
        let mut hits = Vec::new();
        catalog::search(conversations, &Query::new(&self.words, self.tools), &AtomicBool::new(false), |hit| {
            match hit {
                Ok(hit) => hits.push(hit),
                Err(e) => ui::warn(e),
            }
            if hits.len() < limit { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        // The file that matched may be another than the one that gave its conversation a place in the order.
        hits.sort_by_key(|hit| Reverse(hit.dated.updated));
        let mut roots = Roots::new(cx);
        let rows: Vec<_> = hits.into_iter().map(|hit| row(roots.of(&hit.dated.version), hit)).collect();
        match (self.json.on, rows.is_empty()) {
            (true, _) => ui::print_json(&rows)?,
            (false, true) => ui::note("no conversation matches"),
            (false, false) => ui::print(table(cx, &rows))?,
        }
        Ok((rows.is_empty() || attribution.errors.iter().any(fs::is_denied)).into())
    }
}

pub fn conversations(cx: &Context, here: bool) -> Result<Vec<Conversation>> {
    let project = here.then(context::cwd).transpose()?.map(|cwd| cx.resolver.project_at(&cwd));
    let mut places = Place::all(&cx.store, &cx.resolver)?;
    if let Some(project) = &project {
        places.retain(|place| {
            place.instance().is_none_or(|it| match it.root == project.root {
                true => project.fit(&it.record.seen) != Fit::Unrelated,
                false => project.shares_a_folder_with(&it.record.seen),
            })
        });
    }
    let (mut conversations, errors) = catalog::conversations(places);
    errors.iter().for_each(ui::warn);
    let owner = project.as_ref().map(|project| Owner::new(&cx.resolver, project));
    let mut finder = folder::Finder::default();
    let mut is_wanted = |version: &Version| {
        owner.as_ref().filter(|_| version.place.instance().is_none()).is_none_or(|owner| {
            owner.may_have_folder(version.transcript.folder_name())
                && version.cwd(&mut finder).map_or(true, |cwd| cwd.is_some_and(|cwd| owner.owns(&cwd)))
        })
    };
    conversations.iter_mut().for_each(|conversation| conversation.0.retain(&mut is_wanted));
    conversations.retain(|conversation| !conversation.0.is_empty());
    Ok(conversations)
}

/// The roots of conversations' projects.
pub struct Roots<'c> {
    cx: &'c Context,
    finder: folder::Finder,
    by_cwd: HashMap<PathBuf, PathBuf>,
}

impl<'c> Roots<'c> {
    pub fn new(cx: &'c Context) -> Self {
        Self { cx, finder: folder::Finder::default(), by_cwd: HashMap::new() }
    }

    pub fn of(&mut self, version: &Version) -> Option<PathBuf> {
        let locate =
            |cwd: &PathBuf| cwd.canonicalize().map_or(cwd.clone(), |real| self.cx.resolver.project_at(&real).root);
        Some(match version.place.instance() {
            Some(instance) => instance.root.clone(),
            None => self.by_cwd.entry(version.cwd(&mut self.finder).ok()??).or_insert_with_key(locate).clone(),
        })
    }
}

fn row(root: Option<PathBuf>, Hit { dated, cwd, title, snippet }: Hit) -> FindRow {
    let DatedVersion { version, updated, branch, is_interactive, .. } = dated;
    FindRow {
        id: version.transcript.id().unwrap_or_default().into(),
        root: root.as_ref().unwrap_or(&cwd).into(),
        cwd: cwd.into(),
        title,
        branch,
        updated: JsonTime(updated),
        interactive: is_interactive,
        instance: version.place.instance().map(|instance| (&instance.dir).into()),
        file: version.transcript.file.into(),
        snippet,
    }
}

fn table(cx: &Context, rows: &[FindRow]) -> String {
    let cell = |text: &str, width| truncate_str(&ui::printable(text.replace('\t', " ")), width, "…").into_owned();
    let cells = |row: &FindRow| {
        let snippet = cell(row.snippet.as_deref().unwrap_or("-"), 72);
        [cx.ago(row.updated.0), cx.short(&row.root.0), cell(&row.title, 40), snippet, style(&row.id).dim().to_string()]
    };
    Table::new(["AGE", "PROJECT", "TITLE", "MATCH", "ID"], rows.iter().map(cells)).to_string()
}
