//! What a refresh has taken from an instance to the base, for the user to be told.

use std::path::PathBuf;

/// The paths are in the base, unless a variant says otherwise.
pub enum SharedChange {
    Moved(PathBuf),
    /// `rest` is the instance's folder, which keeps its other files.
    MovedInPart {
        moved: Vec<PathBuf>,
        rest: PathBuf,
    },
    /// `earlier` holds the version that was replaced, if there was one.
    Edited {
        file: PathBuf,
        earlier: Option<PathBuf>,
    },
    /// The base's file was changed after the instance's, and stays as it is.
    EditSetAside {
        file: PathBuf,
        edit: PathBuf,
    },
}
