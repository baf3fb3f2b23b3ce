//! A file or folder for each command. Each declares its arguments, decides, and then prints.
//!
//! [`run`] has the trait and the flags that they share, and [`context`] what they start from.

pub mod accounts;
pub mod adopt;
pub mod backup;
pub mod context;
pub mod doctor;
mod events;
pub mod export;
pub mod find;
pub mod forget;
pub mod gc;
pub mod import;
pub mod info;
pub mod keep_history;
pub mod launching;
mod leftovers;
pub mod list;
mod mixed_history;
pub mod move_conversation;
pub mod remove;
pub mod restore;
pub mod run;
mod setup;
pub mod shim;
pub mod show;
mod tally;
pub mod uninstall;
pub mod usage;
pub mod windows;
mod worktrees;
