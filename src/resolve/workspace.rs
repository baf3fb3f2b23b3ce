//! What the operations on instances work with.

use super::resolver::Resolver;
use super::target::Target;
use crate::progress::Progress;
use crate::store::{Instance, Store};

#[derive(Clone, Copy)]
pub struct Workspace<'a> {
    pub store: &'a Store,
    pub resolver: &'a Resolver,
    pub progress: &'a dyn Progress,
}

impl Workspace<'_> {
    /// The target with the same name and base as a recorded instance, for the project now at its root.
    pub fn target_like(&self, instance: &Instance) -> Target {
        Target::usual(self.resolver, self.store, self.resolver.project_at(&instance.root)).like(&instance.record.key)
    }
}
