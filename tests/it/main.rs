//! Everything through the binary. Tests that need more than git are `#[ignore]`d, and `.ci/run` runs them.

#![allow(clippy::disallowed_methods, reason = "tests play the user, who deletes and renames at will")]

mod accounts;
mod backup;
mod backup_transport;
mod campaigns;
mod cd;
mod config;
mod damage;
mod disposal;
mod doctor;
mod find;
mod forget;
mod gc;
mod generated;
mod history;
mod identity;
mod instance;
mod laptop;
mod launch;
mod layers;
mod layers_of_code;
mod leaving;
mod listing;
mod macos;
mod model;
mod moves;
mod one_conversation;
mod own_files;
mod ownership;
mod privileged;
mod promises;
mod real;
mod recall;
mod recorder;
mod removals;
mod root;
mod sharing;
mod shells;
mod show;
mod state;
mod support;
mod sweep;
mod usage;
mod windows;
