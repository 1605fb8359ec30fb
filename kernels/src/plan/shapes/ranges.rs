//! Finds the values that an index takes, from its range and the axes that it runs along.

use super::{Extent, IndexRange, OrRefusal, Shapes};
use crate::body::{Body, Conversion, Instruction};
use crate::plan::Refusal;
use crate::program::{SizeId, Term, Value, ValueId};
use crate::{Dims, Number, Op};

impl Shapes<'_> {
    pub(super) fn resolve_span(&mut self, id: SizeId) -> OrRefusal<IndexRange> {
        if let Some(span) = self.spans[id] {
            return Ok(span);
        }
        let size = &self.program.sizes[id];
        let mut span = match &size.range {
            Some((start, end)) => Some(self.resolve_range(&size.name, start, end)?),
            None => None,
        };
        let mut origin = None;
        for &(tensor, from_end) in &size.axes {
            self.check_rank(tensor, from_end + 1, false)?;
            let axis = self.extents(tensor).len() - 1 - from_end;
            let extent = self.extents(tensor)[axis];
            let Some(held) = &mut span else {
                span = Some(IndexRange { start: 0, extent });
                origin = Some((tensor, axis));
                continue;
            };
            held.extent.is_const |= extent.is_const;
            if held.extent.len != extent.len {
                let place = |tensor, axis| format!("axis {axis} of {}", self.describe(tensor));
                let (here, len, held) = (place(tensor, axis), extent.len, held.extent.len);
                return Err(Refusal::Shape(match origin {
                    Some((tensor, axis)) => format!(
                        "`{}` has size {held} in {}, but size {len} in {here}: an index has one \
                         size wherever it appears, so make them equal",
                        size.name,
                        place(tensor, axis)
                    ),
                    None => format!("{here} has size {len}, but must have size {held}"),
                }));
            }
        }
        self.spans[id] = span;
        Ok(span.expect("the macro gives each index a range or an axis"))
    }

    fn resolve_range(
        &mut self,
        index: &str,
        start: &[Term],
        end: &[Term],
    ) -> OrRefusal<IndexRange> {
        let (start, end) = (self.range_end(index, start)?, self.range_end(index, end)?);
        let len = isize::try_from((i128::from(end) - i128::from(start)).max(0))
            .map_err(|_| Refusal::Shape(format!("the range of `{index}` is too long")))?;
        Ok(IndexRange { start, extent: Extent { len: len as usize, is_const: false } })
    }

    fn range_end(&mut self, index: &str, terms: &[Term]) -> OrRefusal<i64> {
        let mut sum = Some(0i128);
        for &Term { factor, value, .. } in terms {
            let number = value.map_or(Ok(1), |value| self.integer(index, value))?;
            sum = sum.and_then(|sum| sum.checked_add(number.checked_mul(factor.into())?));
        }
        sum.and_then(|sum| i64::try_from(sum).ok()).ok_or_else(|| overflow(index))
    }

    /// A value in the range of `index`.
    fn integer(&mut self, index: &str, value: ValueId) -> OrRefusal<i128> {
        match &self.program.values[value] {
            Value::Len(scope) => drop(self.resolve_scope(scope)?),
            Value::Apply(body, inputs) => {
                let inputs = inputs.iter().map(|&input| self.integer(index, input));
                let inputs = inputs.collect::<OrRefusal<Vec<_>>>()?;
                return evaluate(&self.program.bodies[*body], &inputs)
                    .ok_or_else(|| overflow(index));
            }
            _ => {}
        }
        match self.constant(value) {
            Some(Number::Int(number)) => Ok(number),
            _ => Err(Refusal::Shape(format!(
                "the range of `{index}` needs plain integers: read a tensor with `item()`"
            ))),
        }
    }
}

fn overflow(index: &str) -> Refusal {
    Refusal::Shape(format!("the range of `{index}` overflows `i64`"))
}

/// The arithmetic that the macro allows at the end of a range; none on overflow.
fn evaluate(body: &Body, inputs: &[i128]) -> Option<i128> {
    let mut values: Vec<i128> = Vec::new();
    for instruction in body {
        let arguments: Dims<i128> = instruction.arguments().iter().map(|&at| values[at]).collect();
        values.push(match (*instruction, &arguments[..]) {
            (Instruction::Input(input, ..), _) => inputs[input],
            (Instruction::Literal(Number::Int(number), _), _) => number,
            (Instruction::Convert(Conversion::Convert, ..), &[x]) => x,
            (Instruction::Op(Op::Neg, ..), &[x]) => x.checked_neg()?,
            (Instruction::Op(op, ..), &[a, b]) => match op {
                Op::Add => a.checked_add(b)?,
                Op::Sub => a.checked_sub(b)?,
                Op::Mul => a.checked_mul(b)?,
                Op::Div => a.checked_div(b).unwrap_or(0),
                Op::Rem => a.checked_rem(b).unwrap_or(0),
                Op::Min => a.min(b),
                Op::Max => a.max(b),
                _ => return None,
            },
            _ => return None,
        });
    }
    values.pop()
}
