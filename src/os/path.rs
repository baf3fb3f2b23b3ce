//! Paths as bytes, and paths that may not exist yet.

use std::path::{Path, PathBuf};

/// The last component, or nothing where that is not text. For matching names that we know.
pub fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// Like `canonicalize`, but the end of the path, or of a chain of links, may be missing.
pub fn resolve(path: &Path) -> PathBuf {
    fn follow(path: &Path, links_left: &mut u8) -> PathBuf {
        if let Ok(real) = path.canonicalize() {
            return real;
        }
        let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return path.into() };
        let parent = follow(parent, links_left);
        match parent.join(name).read_link() {
            Ok(target) if *links_left > 0 => {
                *links_left -= 1;
                follow(&parent.join(target), links_left)
            }
            _ => parent.join(name),
        }
    }
    follow(path, &mut 40)
}

/// Expands a leading `~` and changes nothing else.
pub fn expand(path: &Path, home: &Path) -> PathBuf {
    if !path.starts_with("~") {
        return path.into();
    }
    let rest = &path.as_os_str().as_encoded_bytes()[1..];
    from_bytes([home.as_os_str().as_encoded_bytes(), rest].concat())
}

/// Drops doubled and trailing slashes.
pub fn tidy(path: &Path) -> PathBuf {
    path.components().collect()
}

/// `path` with the prefix `from` replaced by `to`.
pub fn rebase(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(to.iter().chain(path.strip_prefix(from).ok()?).collect())
}

pub fn from_bytes(bytes: Vec<u8>) -> PathBuf {
    <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into()
}

/// Stores a path in JSON without loss: a string where it is UTF-8, else an array of bytes.
pub mod exact {
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        match path.to_str() {
            Some(text) => text.serialize(serializer),
            None => path.as_os_str().as_encoded_bytes().serialize(serializer),
        }
    }

    pub mod list {
        use super::*;

        #[derive(Serialize, Deserialize)]
        struct ExactPath(#[serde(with = "super")] PathBuf);

        pub fn serialize<S: Serializer>(paths: &[PathBuf], serializer: S) -> Result<S::Ok, S::Error> {
            serializer.collect_seq(paths.iter().cloned().map(ExactPath))
        }

        pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
            Ok(Vec::<ExactPath>::deserialize(deserializer)?.into_iter().map(|path| path.0).collect())
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum TextOrBytes {
            Text(PathBuf),
            Bytes(Vec<u8>),
        }
        Ok(match TextOrBytes::deserialize(deserializer)? {
            TextOrBytes::Text(path) => path,
            TextOrBytes::Bytes(bytes) => super::from_bytes(bytes),
        })
    }
}
