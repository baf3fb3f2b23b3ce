//! May it go? The one gate through which a user's data is deleted or replaced, always on [`Grounds`].
//! Without grounds, an instance goes to the [`trash`] and anything else stays.
//!
//! No deletion follows a link, and none takes an instance from under a launch. `clippy.toml` forbids the calls
//! that would get round this module.

#![expect(clippy::disallowed_methods, reason = "this is the gate")]

mod delete;
mod grounds;
mod replace;
mod verify;

pub use delete::{
    delete, delete_folder, delete_in, delete_instance, delete_superseded, link_above, trash, unlink, withdraw_copy,
};
pub use grounds::{Consent, Grounds};
pub use replace::{BackupFile, erase_project_entries, erase_prompts};
pub use verify::{Verified, forecast, verify, verify_files, verify_mirror};
