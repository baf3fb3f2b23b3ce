//! Counting once what several plans bring to one place, as after `--adopt`, when two instances have a conversation.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use super::copy_plan::CopyPlan;
use super::report::{Item, Report};
use crate::model::digest;

/// A digest of each file, prompt and project setting that the plans so far have brought.
#[derive(Default)]
pub struct Counted(HashSet<u64>);

impl Counted {
    /// The report that `finish` makes of the plan, less what an earlier plan has brought already.
    pub fn once(&mut self, plan: CopyPlan, finish: impl FnOnce(CopyPlan) -> Report) -> Report {
        let mut repeats = Vec::new();
        let listed = self.note(&plan, &mut repeats);
        let mut report = finish(plan);
        report.attempt(listed);
        repeats.into_iter().for_each(|item| report.take_one(item));
        report
    }

    fn note(&mut self, plan: &CopyPlan, repeats: &mut Vec<Item>) -> io::Result<()> {
        let mut note = |item, file: &Path, part: &[u8]| {
            if !self.0.insert(digest(&[file.as_os_str().as_encoded_bytes(), part].concat())) {
                repeats.push(item);
            }
        };
        for copy in &plan.copies {
            note(copy.item, &copy.to, b"");
        }
        for path in plan.project_entries.keys() {
            note(Item::ProjectSetting, &plan.to.state_file, path.as_bytes());
        }
        let Some(prompts) = &plan.prompts else { return Ok(()) };
        prompts.each(&plan.rewriter, |_, line| {
            note(Item::Prompt, &plan.to.dir, line);
            Ok(())
        })
    }
}
