//! `--show`: one conversation, to read or to quote.

mod heading;
mod json;
mod markdown;
mod pager;
mod safe_text;
mod text;

use anyhow::Result;
use clap::{Args, ValueHint};
use heading::Heading;

use super::run::{JsonFlag, Run};
use crate::catalog;
use crate::claude::turns::Thread;
use crate::cli::context::Context;
use crate::cli::ui;
use crate::ownership::Projects;
use crate::resolve::Choice;

#[derive(Args)]
pub struct Show {
    /// A conversation's id, or the start of it
    #[arg(value_name = "ID")]
    id: String,
    /// Only the last N prompts, with their answers
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..), value_hint = ValueHint::Other)]
    last: Option<u32>,
    /// Add every tool call with its result, and the subagents
    #[arg(long)]
    tools: bool,
    #[command(flatten)]
    json: JsonFlag,
}

impl Run for Show {
    fn run(self, _: &Choice) -> Result<u8> {
        let cx = Context::load()?;
        let mut attribution = cx.attribution(&Projects::All);
        let conversations = attribution.list(&Projects::All)?;
        attribution.errors.iter().for_each(ui::warn);
        let version = catalog::by_id(conversations, &self.id)?.0.remove(0);
        let heading = Heading::of(&mut attribution, &version)?;
        let thread = Thread { last: self.last.map(|last| last as usize), with_tools: self.tools };
        if self.json.on {
            pager::stream(None, |out| json::write(out, &heading, thread))?;
        } else {
            pager::stream(pager::of_user(), |out| markdown::write(out, &cx, &heading, thread))?;
        }
        Ok(0)
    }
}
