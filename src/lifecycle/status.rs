//! Whether an instance is in use, and whether its project is still there.

use std::io;
use std::path::Path;

use crate::context::Context;
use crate::os::{mount, path, process};
use crate::store;
use crate::store::instance::{Id, Instance, NewerFormat, OUR_DIR};
use crate::store::window::OpenWindows;

/// What an entry of `instances/` turns out to be.
pub enum Examined {
    Ours(Box<Instance>, Status),
    /// Written by a later release, or not an instance at all.
    Foreign(String),
    /// Its record or its root cannot be read.
    Damaged(anyhow::Error),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Present,
    InUse,
    OtherHost,
    /// The root is not found, and neither is the mount that held it.
    Offline,
    Lost,
}

impl Examined {
    pub fn of(cx: &Context, dir: &Path, windows: &OpenWindows) -> Self {
        if Id::parse(path::name(dir)).is_none() || dir.is_symlink() {
            return Self::Foreign(format!("{} is not an instance's own folder", cx.short(dir)));
        }
        match Instance::load(dir) {
            Ok(instance) => match Status::of(&instance, windows) {
                Ok(status) => Self::Ours(instance.into(), status),
                Err(e) => Self::Damaged(e.into()),
            },
            Err(e) if e.is::<NewerFormat>() => Self::Foreign(e.to_string()),
            Err(_) if matches!(dir.join(OUR_DIR).try_exists(), Ok(false)) => {
                Self::Foreign(format!("{} holds no record of ours", cx.short(dir)))
            }
            Err(e) => Self::Damaged(e),
        }
    }
}

impl Status {
    fn of(instance: &Instance, windows: &OpenWindows) -> io::Result<Self> {
        Ok(if store::is_in_use(&instance.dir, windows)? {
            Self::InUse
        } else if instance.meta.host != *process::HOST {
            Self::OtherHost
        } else if !instance.is_root_gone()? {
            Self::Present
        } else if mount::is_mounted(&instance.meta.mount)? {
            Self::Lost
        } else {
            Self::Offline
        })
    }
}
