//! Narrows a loop to the part of its axis that its points need.

use super::scope::{SourceWriter, all as every};
use super::walk::Bounds;
use crate::gpu::code::{BLOCK, Limit, ParamType};
use crate::kernel::Axis;
use crate::{DType, Merge};

/// After the name of a far span, where a loop along it ends.
pub const FAR_END: &str = ".len";

impl SourceWriter<'_> {
    /// The part of `all` that a thread needs; or, if the loop has barriers, that its whole block does.
    pub fn narrowed(&mut self, axis: Axis, all: Bounds, has_barriers: bool) -> Bounds {
        let Some(&Limit { ends, first, is_falling, .. }) =
            self.routine.limits.iter().find(|it| it.axis == axis)
        else {
            return all;
        };
        let anchor =
            self.anchor(self.routine.nodes[ends[0]].axes | self.routine.nodes[ends[1]].axes);
        let (dialect, [low, high]) = (self.dialect, ends.map(|end| self.value(end).text()));
        let (size, first) = (self.params[axis].clone(), self.params[first].clone());
        let ends = format!("{is_falling}, {first}, {low}, {high}");
        if self.is_far(axis) {
            let [span, ty] = [self.names.fresh("span"), dialect.helper("FarSpan", &[])];
            let value =
                dialect.construct(&ty, &format!("{size}, {ends}, {}", every(&anchor.conditions())));
            self.line(format!("{} = {value};", dialect.variable(&ty, &span, None)));
            self.origins[axis] = Some(format!("{span}.start"));
            return Bounds { start: None, end: span + FAR_END };
        }
        let [span, ty] = [self.names.fresh("span"), dialect.generic("Span", None)];
        let empty = dialect.construct(&ty, &size);
        self.line(format!("{} = {empty};", dialect.variable(&ty, &span, None)));
        let include = dialect.update(&span, "include", DType::I64, &ends);
        self.each_lane(anchor.lanes(), vec![self.when(&anchor.conditions(), &include)]);
        let block =
            dialect.construct(&dialect.helper("Team", &[]), &format!("{}, 0", BLOCK.ilog2()));
        let [start, end] = [("start", Merge::Min), ("end", Merge::Max)].map(|(field, merge)| {
            let own = format!("{span}.{field}");
            if has_barriers { dialect.team_merge(&block, merge, DType::U32, &own) } else { own }
        });
        let greatest = dialect.helper("max", &[DType::U32]);
        let start =
            self.index("span_start", &format!("{greatest}({start}, Index({}))", all.first()));
        Bounds { start: Some(start), end: self.least("span_end", &end, &all.end) }
    }

    /// Whether an axis is too long for an `Index`. Its coordinate is then an `i64`, and a loop
    /// counts from where it starts.
    pub fn is_far(&self, axis: Axis) -> bool {
        self.routine.params[axis].ty != ParamType::Index
    }
}
