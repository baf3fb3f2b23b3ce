//! `--show`: one conversation, to read or to quote.

mod heading;
mod json;
mod markdown;
mod page;
mod pager;
mod safe_text;
mod text;

use super::context::Context;
use super::run::{JsonFlag, Run};
use crate::catalog::{self, Extract};
use crate::claude::turns::Thread;
use crate::failure::ExitStatus;
use crate::ownership::Projects;
use crate::resolve::Choice;
use crate::ui;
use anyhow::{Result, bail, ensure};
use clap::{Args, ValueHint};
use heading::Heading;
use page::Page;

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
        let cx = Context::load()?;
        let mut attribution = cx.attribution(&Projects::All);
        let conversations = attribution.list(&Projects::All)?;
        attribution.errors.iter().for_each(ui::warn);
        let version = catalog::by_id(conversations, &self.id)?.0.remove(0);
        let heading = Heading::of(&mut attribution, &version)?;
        let thread = Thread { last: self.last.map(|last| last as usize), with_tools: self.tools };
        let extract = Extract::of(&version.transcript.file, thread, self.about.as_slice())?;
        if extract.matches_nothing() {
            bail!("none of those turns holds that word");
        }
        if self.json.on {
            pager::stream(None, |out| json::write(out, &heading, &extract))?;
        } else if self.page.is_some() || cx.is_read_by_model() {
            let mut page = Page::new(self.page.unwrap_or(1) as usize);
            markdown::write(&mut page, &cx, &heading, &extract)?;
            print_page(page)?;
        } else {
            pager::stream(pager::of_user(), |out| markdown::write(out, &cx, &heading, &extract))?;
        }
        Ok(ExitStatus::Success)
    }
}

fn print_page(Page { number, mut text, count, .. }: Page) -> Result<()> {
    ensure!(number <= count, "there is no page {number}: it has {}", ui::count(count, "page"));
    if !text.ends_with(b"\n") {
        text.push(b'\n');
    }
    ui::print(text)?;
    if number < count {
        ui::note(format_args!("that was page {number} of {count}; --page {} gives the next", number + 1));
    }
    Ok(())
}
