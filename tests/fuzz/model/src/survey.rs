//! What a trial needs to know of a program before it runs it.

use crate::syntax::{End, Expr, Index, Program, SIZES, Statement};

impl Program {
    /// Whether a step has a scan or a softmax in a branch. Its positions may be checked though that is not taken.
    pub fn has_rows_in_a_branch_of_a_step(&self) -> bool {
        let is_row = |expr: &Expr| match expr {
            Expr::Steps(steps) => steps.name.ends_with("scan"),
            Expr::Reduce(name, ..) => name.ends_with("softmax"),
            _ => false,
        };
        let branches = |expr: &Expr| match expr {
            Expr::If(parts) => parts[1..].iter().any(|arm| arm.holds(&is_row)),
            Expr::Call("&&" | "||", parts, _) => parts[1].holds(&is_row),
            _ => false,
        };
        let has_such_a_step = |expr: &Expr| matches!(expr, Expr::Steps(steps) if steps.step.iter().any(|step| step.holds(&branches)));
        self.statements.iter().any(|statement| statement.value.holds(&has_such_a_step))
    }

    /// About how many points the evaluator would visit, or the library if that is more.
    pub fn work(&self, sizes: [usize; SIZES]) -> f64 {
        let len = |tensor| {
            self.shape(tensor, sizes).iter().map(|&len| len.max(1) as f64).product::<f64>()
        };
        let points = |indices: &[Index]| {
            indices.iter().map(|at| sizes[at.size].max(1) as f64).product::<f64>()
        };
        let mut work: f64 = (0..self.tensors.len()).map(len).sum();
        for Statement { left, indices, value, .. } in &self.statements {
            let outer = len(left.tensor).max(points(indices));
            work += outer - len(left.tensor);
            value.for_each_reduction(&[], &mut |reduction, around| match reduction {
                Expr::Reduce(_, own, ..) if !own.is_empty() => {
                    work += outer * points(around) * points(own)
                }
                Expr::Rank(_, _, own, _) => {
                    let may_be_counted = own.range.is_some() || !around.is_empty();
                    let pairs = points(&[*own]).powi(if may_be_counted { 2 } else { 1 });
                    work += outer * points(around) * pairs
                }
                Expr::Steps(steps) => {
                    // Under a ragged range, a gradient stores neither states nor their cotangents.
                    let indices = around.iter().chain([&steps.index]);
                    let mut ends = indices.flat_map(|index| index.range).flatten();
                    let is_repeated =
                        ends.any(|end| matches!(end, End::Lookup(..) | End::Shifted(_, ..0 | 2..)));
                    let steps = points(&[steps.index]).powi(if is_repeated { 3 } else { 1 });
                    work += outer * points(around) * steps
                }
                _ => work += (sizes.into_iter().max().unwrap_or(1) as f64).powi(2),
            });
        }
        work
    }
}

impl Expr {
    /// Whether it or any part of it passes the test.
    fn holds(&self, test: &impl Fn(&Self) -> bool) -> bool {
        let holds = |part: &Self| part.holds(test);
        test(self)
            || match self {
                Self::Call(_, parts, _) => parts.iter().any(holds),
                Self::If(parts) => parts.iter().any(holds),
                Self::Cast(value, _)
                | Self::Derivative(_, value)
                | Self::Reduce(_, _, value, _)
                | Self::Rank(.., value) => holds(value),
                Self::Steps(steps) => steps.start.iter().chain(&steps.step).any(holds),
                _ => false,
            }
    }
}
