//! A backup's file: a gzipped tar of one small config dir for each part, and last a manifest.
//! `docs/store-format.md` describes it.

mod gzip;
mod manifest;
mod pack;
mod unpack;

pub use manifest::{BackupPart, Manifest};
pub use pack::Writer;
pub use unpack::{Unpacked, is_backup};
