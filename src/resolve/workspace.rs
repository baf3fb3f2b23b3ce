//! What the operations on instances work with.

use super::resolver::Resolver;

use crate::progress::Progress;
use crate::store::Store;

#[derive(Clone, Copy)]
pub struct Workspace<'a> {
    pub store: &'a Store,
    pub resolver: &'a Resolver,
    pub progress: &'a dyn Progress,
}
