//! What conversations cost, by Claude's own records.

mod increase;
mod ledger;
mod report;

pub use report::{CostReport, CostSum, GroupKey, Grouping, Spender};
