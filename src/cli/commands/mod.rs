//! One file per command: each declares its arguments, gathers, prints, and returns the exit code.

mod accounts;
mod adopt;
mod backup;
mod doctor;
mod export;
mod find;
mod forget;
mod gc;
mod import;
mod info;
mod list;
mod remove;
mod restore;
mod run;
mod shim;
mod uninstall;
mod windows;

pub use accounts::Accounts;
pub use adopt::Adopt;
pub use backup::Backup;
pub use doctor::Doctor;
pub use export::Export;
pub use find::Find;
pub use forget::{Forget, Purge};
pub use gc::Gc;
pub use import::Import;
pub use info::Info;
pub use list::List;
pub use remove::Remove;
pub use restore::Restore;
pub use run::Run;
pub use shim::{AS_CLAUDE, AS_EXEC, InstallShim};
pub use uninstall::Uninstall;
pub use windows::Windows;
