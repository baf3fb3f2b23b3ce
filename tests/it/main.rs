//! Everything through the binary. Tests that need more than git are `#[ignore]`d, and `.ci/run` runs them.

mod campaigns;
mod config;
mod damage;
mod doctor;
mod find;
mod gc;
mod generated;
mod history;
mod identity;
mod instance;
mod launch;
mod layers_of_code;
mod listing;
mod model;
mod moves;
mod privileged;
mod promises;
mod real;
mod removals;
mod root;
mod sharing;
mod shells;
mod state;
mod support;
mod windows;
