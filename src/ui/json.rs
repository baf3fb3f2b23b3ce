//! Paths and times in `--json`.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Serialize, Serializer};

/// JSON cannot hold bytes that are not UTF-8, so they become U+FFFD.
pub struct JsonPath(pub PathBuf);

impl Serialize for JsonPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.to_string_lossy().serialize(serializer)
    }
}

impl<P: AsRef<Path>> From<P> for JsonPath {
    fn from(path: P) -> Self {
        Self(path.as_ref().into())
    }
}

/// RFC 3339, in UTC.
#[derive(Clone, Copy)]
pub struct JsonTime(pub SystemTime);

impl Serialize for JsonTime {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // A file can have a time that the format cannot hold.
        let year_9999 = UNIX_EPOCH + Duration::from_secs(253_402_300_799);
        serializer.collect_str(&humantime::format_rfc3339_seconds(self.0.clamp(UNIX_EPOCH, year_9999)))
    }
}
