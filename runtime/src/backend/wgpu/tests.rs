//! What only the inside can bring about.

use super::queue::Command;
use super::{Context, Wgpu};
use crate::Result;
use std::sync::Arc;

impl Wgpu {
    /// A device that no other test has. It gives receipts, and a launch may have so many points.
    pub(crate) fn of_its_own(points: f64) -> Result<Self> {
        let mut context = Context::open(0)?;
        context.ask_for_receipts()?;
        context.limits.points = points;
        Ok(Self { context: Arc::new(context) })
    }

    pub(crate) fn lose(&self) {
        self.context.device.destroy();
    }

    /// Leaves the receipt as if no pass had come to its end.
    pub(crate) fn forget_passes(&self) -> Result<()> {
        self.context.push(self.context.receipt.iter().map(|it| Command::Clear(it.word.clone())))
    }

    pub(crate) fn queued_launches(&self) -> usize {
        let batch = super::lock(&self.context.batch);
        batch.commands.iter().filter(|it| matches!(it, Command::Launch { .. })).count()
    }
}
