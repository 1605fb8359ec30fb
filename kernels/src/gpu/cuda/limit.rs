//! Narrows a loop to the part of its axis that its points need.

use super::scope::{SourceWriter, when};
use super::walk::Bounds;
use crate::gpu::code::{BLOCK, Limit};
use crate::kernel::Axis;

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
        let ([low, high], span) =
            (ends.map(|end| self.value(end).text()), self.names.fresh("span"));
        self.line(format!("tf::Span<Index> {span}({});", self.params[axis]));
        let include =
            format!("{span}.include<{is_falling}>({}, {low}, {high});", self.params[first]);
        self.each_lane(anchor.lanes(), vec![when(&anchor.conditions(), &include)]);
        let [start, end] =
            [("start", "Min"), ("end", "Max")].map(|(field, merge)| match has_barriers {
                true => {
                    format!("tf::Team({}, 0).merge({span}.{field}, tf::{merge}())", BLOCK.ilog2())
                }
                false => format!("{span}.{field}"),
            });
        let start = self.index("span_start", &format!("tf::max({start}, Index({}))", all.first()));
        Bounds {
            start: Some(start),
            end: self.index("span_end", &format!("tf::min({end}, {})", all.end)),
        }
    }
}
