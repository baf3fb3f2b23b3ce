//! Working out what is meant: the config, the project of a folder, and the base that goes with it.
//! Nothing here writes.

pub mod account;
mod checkouts;
pub mod config;
pub mod env;
pub mod foreign_path;
pub mod git;
mod jj;
pub mod layer;
mod lineage;
mod owner;
mod path_map;
mod project;
mod project_settings;
mod recognition;
mod remote;
mod repo;
mod resolver;
pub mod rule;
pub mod search;
mod target;
mod unrepaired;
mod values;

pub use owner::{Owner, ProjectHistory, Tenancy};
pub use path_map::PathMap;
pub use project::Project;
pub use project_settings::ProjectSettings;
pub use recognition::mount_folder;
pub use repo::Head;
pub use resolver::{Resolver, Workspace};
pub use target::{BaseSource, Choice, ExtraCopy, Target, Wanted};
