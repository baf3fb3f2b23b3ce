//! Reading a conversation in order: all of it, or only the exchanges that hold a word.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use super::query::Query;
use crate::claude::turns::{Passage, Thread};

pub struct Extract {
    file: PathBuf,
    thread: Thread,
    /// The exchanges to read, by number. `None` for all.
    wanted: Option<BTreeSet<usize>>,
}

impl Extract {
    /// With any `words`, it keeps the exchanges that hold one of them.
    pub fn of(file: &Path, thread: Thread, words: &[String]) -> io::Result<Self> {
        let all = Self { file: file.into(), thread, wanted: None };
        let query = Query::new(words, thread.with_tools);
        if query.is_empty() {
            return Ok(all);
        }
        let mut wanted = BTreeSet::new();
        all.read_numbered(|exchange, passage| {
            if passage.part.texts().into_iter().any(|(_, text)| query.find_in(text).is_some()) {
                wanted.insert(exchange);
            }
            Ok(())
        })?;
        Ok(Self { wanted: Some(wanted), ..all })
    }

    pub fn matches_nothing(&self) -> bool {
        self.wanted.as_ref().is_some_and(BTreeSet::is_empty)
    }

    pub fn read(&self, mut visit: impl FnMut(Passage) -> io::Result<()>) -> io::Result<()> {
        let is_wanted = |exchange| self.wanted.as_ref().is_none_or(|wanted| wanted.contains(&exchange));
        self.read_numbered(|exchange, passage| if is_wanted(exchange) { visit(passage) } else { Ok(()) })
    }

    /// An exchange is what the user typed in a row, and all that follows until they type again.
    fn read_numbered(&self, mut visit: impl FnMut(usize, Passage) -> io::Result<()>) -> io::Result<()> {
        let mut exchange = 0;
        let mut was_typed = false;
        self.thread.read(&self.file, &mut |passage| {
            let is_typed = passage.part.is_typed() && passage.subagent.is_none();
            if is_typed && !was_typed {
                exchange += 1;
            }
            was_typed = is_typed;
            visit(exchange, passage)
        })
    }
}
