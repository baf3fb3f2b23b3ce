//! Whole commands. Each returns what happened, and prints nothing.

pub mod accounts;
pub mod activity;
pub mod backup;
pub mod doctor;
pub mod export;
pub mod forget;
pub mod gc;
pub mod jump;
pub mod keep_history;
mod leftovers;
mod mixed_history;
pub mod move_conversation;
mod parts;
pub mod prune;
pub mod remove;
pub mod restore;
pub mod setup;
pub mod tally;
pub mod uninstall;
pub mod usage;
mod worktrees;
