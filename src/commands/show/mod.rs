//! `--show`: one conversation, to read or to quote.

mod heading;
mod json;
mod markdown;
mod paging;

use anyhow::{Result, bail};
use clap::{Args, ValueHint};
use heading::Heading;
use paging::Page;

use super::run::{JsonFlag, Run};
use crate::catalog::{self, Extract, Query};
use crate::claude::reader::Detail;
use crate::claude::turns::Thread;
use crate::failure::{ExitStatus, Failure};
use crate::ownership::Projects;
use crate::resolve::Choice;
use crate::ui;

#[derive(Args)]
pub struct Show {
    /// A conversation's id, or the start of it
    #[arg(value_name = "ID")]
    id: String,
    /// Only the last N prompts, with their answers
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), value_hint = ValueHint::Other)]
    last: Option<u32>,
    /// Only the prompts and answers that hold this word
    #[arg(long, value_name = "WORD", value_hint = ValueHint::Other)]
    about: Option<String>,
    /// Only this page of the text, of 16 kB
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), value_hint = ValueHint::Other)]
    #[arg(conflicts_with = "json")]
    page: Option<u32>,
    /// Add every tool call with its result, and the subagents
    #[arg(long)]
    tools: bool,
    #[command(flatten)]
    json: JsonFlag,
}

impl Run for Show {
    fn run(self, _: &Choice) -> Result<ExitStatus> {
        let cx = super::run::with_history()?;
        let mut attribution = cx.attribution(&Projects::All)?;
        let conversations = attribution.list(&Projects::All)?;
        attribution.errors.iter().for_each(ui::warn);
        let version = catalog::by_id(conversations, &self.id)?.0.remove(0);
        let detail = Detail::from_flag(self.tools);
        let thread = Thread::of(&version.transcript.file, detail, self.last.map(|last| last as usize))?;
        let heading = Heading::of(&mut attribution, &version, &thread)?;
        let query = Query::new(self.about.as_slice(), detail);
        let extract =
            if query.is_empty() { Extract::whole(&thread) } else { Extract::about(&thread, &query, usize::MAX)? };
        if extract.matches_nothing() {
            let failure = Failure::general(format!("no turn holds `{}`", self.about.unwrap_or_default()));
            bail!(failure.hint("--tools also looks in tool calls and their output"));
        }
        if self.json.on {
            paging::stream(None, |out| json::write(out, &heading, &extract))?;
        } else if self.page.is_some() || cx.is_read_by_model() {
            let mut page = Page::new(self.page.unwrap_or(1) as usize);
            markdown::write(&mut page, &cx, &heading, &extract)?;
            page.print()?;
        } else {
            paging::stream(paging::users_pager(), |out| markdown::write(out, &cx, &heading, &extract))?;
        }
        Ok(ExitStatus::Success)
    }
}
