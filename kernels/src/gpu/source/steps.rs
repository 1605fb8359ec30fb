//! Recurrences. A thread keeps the state of its points in variables.

use super::names::axis_name;
use super::scope::{Anchor, SourceWriter, Variable, all};
use crate::DType;
use crate::gpu::code::Pass;
use crate::kernel::{Axis, AxisSet, NodeId, Steps};

impl SourceWriter<'_> {
    /// Writes a fold with its loop, or a scan's step in the loop that is open.
    pub fn recurrence(&mut self, pass: &Pass, steps: &Steps) {
        let axis = pass.over[0];
        let is_scan = self.routine.nodes[pass.members[0].0].axes.contains(axis);
        let outside = self.depth() - usize::from(is_scan);
        let state = steps.state.iter().map(|carry| {
            self.at_depth(outside, |writer| {
                writer.copy_of(carry.start, carry.carried, axis, "state")
            })
        });
        let state: Vec<_> = state.collect();
        let mut step = Vec::new();
        if is_scan {
            step = self.step(steps, &state, axis);
        } else {
            self.at_depth(outside, |writer| {
                writer.serial_loop(axis, |writer| drop(writer.step(steps, &state, axis)))
            });
        }
        for &(id, component) in &pass.members {
            let input = pass.components[component].input;
            let value = match steps.state.iter().position(|carry| carry.carried == input) {
                Some(at) if is_scan => &step[at][0],
                Some(at) => &state[at],
                None => {
                    &step[steps
                        .state
                        .iter()
                        .position(|carry| carry.next == input)
                        .expect("it is a component")][1]
                }
            };
            self.remember(id, value.clone());
        }
    }

    /// A loop that a thread runs by itself.
    pub fn serial_loop(&mut self, axis: Axis, body: impl FnOnce(&mut Self)) {
        let all = self.span(axis, None);
        let (span, counter) = (self.narrowed(axis, all, false), self.names.fresh(&axis_name(axis)));
        self.open();
        let binding = self.binding();
        self.bind_axis(binding, axis, &counter);
        body(self);
        self.close_loop(&self.loop_head(&counter, [span.first(), &span.end, "1"]), 4);
    }

    /// Takes one step, and gives each component's value before and after it.
    fn step(&mut self, steps: &Steps, state: &[Variable], axis: Axis) -> Vec<[Variable; 2]> {
        let mut values = Vec::new();
        for (carry, variable) in steps.state.iter().zip(state) {
            let (dtype, lanes) = (
                self.routine.nodes[carry.carried].dtype,
                self.lanes_of(carry.carried, axis).lanes(),
            );
            let before = self.define(dtype, "before", lanes, Vec::new(), &variable.text());
            self.remember(carry.carried, before.clone());
            values.push(before);
        }
        if let Some(holds) = steps.goes_on {
            let (anchor, holds) = (self.lanes_of(holds, axis), self.value(holds).text());
            let any = self.define(DType::Bool, "goes_on", None, Vec::new(), "false").name;
            // A point that is not live computes on zeros, with which it might never stop.
            self.each_lane(
                anchor.lanes(),
                vec![format!("{any} |= {} && {holds};", all(&anchor.conditions()))],
            );
            self.line(self.when(&[format!("!{any}")], "break;"));
        }
        let step = steps.state.iter().zip(state).zip(values).map(|((carry, variable), before)| {
            let (after, lanes) =
                (self.value(carry.next), self.lanes_of(carry.carried, axis).lanes());
            self.each_lane(lanes, vec![format!("{} = {};", variable.text(), after.text())]);
            [before, after]
        });
        step.collect()
    }

    fn lanes_of(&self, id: NodeId, axis: Axis) -> Anchor {
        self.anchor(self.routine.nodes[id].axes - AxisSet::of(axis))
    }

    /// A new variable with a node's value, for each lane of another.
    fn copy_of(&mut self, id: NodeId, like: NodeId, axis: Axis, wish: &str) -> Variable {
        let (value, lanes) = (self.value(id).text(), self.lanes_of(like, axis).lanes());
        self.define(self.routine.nodes[like].dtype, wish, lanes, Vec::new(), &value)
    }
}
