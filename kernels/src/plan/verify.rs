//! Checks the rules that a [`Plan`] states, which whoever runs it trusts.

use super::Plan;
use crate::ir::ensure;

impl Plan {
    /// The first rule that it breaks, if any.
    pub(super) fn verify(&self) -> Result<(), String> {
        let is_ready = |slot: &super::Slot| slot.given.is_some() || slot.shape.contains(&0);
        let mut is_filled: Vec<bool> = self.slots.iter().map(is_ready).collect();
        let last_check = self.steps.iter().rposition(|step| step.check.is_some());
        for (at, kernel) in self.steps.iter().map(|step| &step.kernel).enumerate() {
            kernel
                .verify(|buffer| self.slots[buffer].dtype)
                .map_err(|fault| format!("in step {at}, {fault}"))?;
            for place in kernel.places() {
                let slot = &self.slots[place.buffer];
                ensure!(
                    place.positions.len() == slot.shape.len(),
                    "step {at} mistakes the rank of `{}`",
                    slot.name
                );
            }
            ensure!(
                kernel.loads().all(|load| is_filled[load.buffer]),
                "step {at} reads what nothing wrote"
            );
            for buffer in kernel.sinks.iter().map(|sink| sink.place.buffer) {
                ensure!(
                    kernel.reads_before_storing(buffer, buffer),
                    "step {at} overwrites what it has yet to read"
                );
                let may_be_refused = self.slots[buffer].given.is_some() && last_check > Some(at);
                ensure!(!may_be_refused, "step {at} changes an operand before a check");
                is_filled[buffer] = true;
            }
        }
        ensure!(self.kept().all(|buffer| is_filled[buffer]), "an output is never written");
        Ok(())
    }
}
