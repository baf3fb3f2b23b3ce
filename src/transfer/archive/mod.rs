//! A backup's file: a gzipped tar of one small config dir for each part, perhaps the set-up, and last a manifest.
//! `docs/store-format.md` describes it.

mod gzip;
mod holdings;
pub mod keys;
mod manifest;
mod pack;
mod unpack;

pub use holdings::Holdings;
pub use manifest::{BackupPart, Manifest, Role, SetupFolder, SetupLink, SetupManifest};
pub use pack::Writer;
pub use unpack::unpack;
