//! Whether an instance is in use, and whether its project is still there.

use std::io;
use std::path::Path;

use crate::claude::sessions;
use crate::context::Context;
use crate::os::{mount, path, process};
use crate::store::instance::{Id, Instance, NewerFormat, OUR_DIR};

/// How an instance stands, whatever is to be done about it.
pub enum Status {
    Present,
    InUse,
    OtherHost,
    Offline,
    Lost,
    /// Written by a later release, or not an instance at all.
    NotOurs(String),
    Damaged(anyhow::Error),
}

pub struct Examined {
    pub instance: Option<Instance>,
    pub status: Status,
}

impl Examined {
    pub fn of(cx: &Context, dir: &Path, has_window: impl Fn(Id) -> bool) -> Self {
        let unread = |status| Self { instance: None, status };
        if Id::parse(path::name(dir)).is_none() || dir.is_symlink() {
            return unread(Status::NotOurs(format!("{} is not an instance's own folder", cx.short(dir))));
        }
        match Instance::load(dir) {
            Ok(instance) => {
                let status = status(&instance, has_window(instance.id)).unwrap_or_else(|e| Status::Damaged(e.into()));
                Self { instance: Some(instance), status }
            }
            Err(e) if e.is::<NewerFormat>() => unread(Status::NotOurs(e.to_string())),
            Err(_) if matches!(dir.join(OUR_DIR).try_exists(), Ok(false)) => {
                unread(Status::NotOurs(format!("{} holds no record of ours", cx.short(dir))))
            }
            Err(e) => unread(Status::Damaged(e)),
        }
    }
}

fn status(instance: &Instance, has_window: bool) -> io::Result<Status> {
    Ok(if has_window || !sessions::live(&instance.dir)?.is_empty() {
        Status::InUse
    } else if instance.meta.host != *process::HOST {
        Status::OtherHost
    } else if !instance.is_root_gone()? {
        Status::Present
    } else if mount::is_mounted(&instance.meta.mount)? {
        Status::Lost
    } else {
        Status::Offline
    })
}
