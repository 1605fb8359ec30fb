//! What only the inside can bring about.

use super::{Context, Wgpu};
use crate::Result;
use std::sync::Arc;

impl Wgpu {
    /// A device that no other test has.
    pub(crate) fn of_its_own() -> Result<Self> {
        Ok(Self { context: Arc::new(Context::open(0)?) })
    }

    pub(crate) fn lose(&self) {
        self.context.device.destroy();
    }
}
