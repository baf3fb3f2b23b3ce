//! Plans, which a conversation names by a slug in its records.

use std::collections::HashSet;
use std::io;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::Run;
use super::files::Clash;
use crate::claude::entries::PLANS;
use crate::claude::records::{self, Record};
use crate::os::{fs, path};

impl Run<'_> {
    pub(super) fn copy_plans(&mut self) -> io::Result<()> {
        for plan in fs::entries(&self.transfer.from.dir.join(PLANS))? {
            let name = path::name(&plan);
            let slug = name.split('.').next().and_then(|stem| stem.split("-agent-").next()).unwrap_or_default();
            if self.plans.contains(slug) {
                let to = self.transfer.to.dir.join(PLANS).join(name);
                self.report.other_files += self.copy_tree(&plan, &to, Clash::KeepBoth)?;
            }
        }
        Ok(())
    }
}

/// Most records repeat the slug, so a line is parsed only if it may name a new one.
pub fn note_plan(line: &[u8], plans: &mut HashSet<String>) {
    static SLUG: LazyLock<Finder> = LazyLock::new(|| Finder::new(b"\"slug\""));
    let is_new = |at: usize| {
        let value = line[at..].split(|&b| b == b'"').nth(3).and_then(|value| str::from_utf8(value).ok());
        value.is_some_and(|value| !plans.contains(value))
    };
    if SLUG.find_iter(line).any(is_new) {
        plans.extend(records::parse::<Record>(line).and_then(|record| records::string(record.slug?)));
    }
}
