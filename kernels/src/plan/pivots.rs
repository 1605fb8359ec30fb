//! Finds a formula's *pivot*: the integer that both picks a slice and ends a range, as `k` does in
//! `a[i in k + 1.., {k}] /= a[{k}, {k}]`. Such a formula stands in a loop over it.

use super::shapes::Shapes;
use super::{OperandInfo, Request};
use crate::Number;
use crate::kernel::Slide;
use crate::program::{Influence, TensorId, Term, Value};

/// An integer this near to the size of an axis is taken for that size, as `n - 1` is.
const NEAR_A_SIZE: u128 = 2;

/// A pivot, as one call has it.
#[derive(Clone, Copy, Debug)]
pub struct Pivot {
    /// Its place among the operands.
    pub operand: TensorId,
    /// Its value.
    pub value: i64,
    /// It stays below this, the longest axis.
    pub end: i64,
}

impl Request<'_> {
    /// None unless all other integers that shape its loops look as if they stay the same.
    pub fn pivot(&self) -> Option<Pivot> {
        let mut shaping = self.operands.iter().enumerate().filter_map(|(id, it)| match *it {
            OperandInfo::Number(Number::Int(value))
                if self.program.influences[id] == Influence::Shape =>
            {
                Some((id, value))
            }
            _ => None,
        });
        let (operand, value) = shaping.clone().find(|&(id, _)| self.is_pivot(id))?;
        let sizes = self.operands.iter().flat_map(|operand| match operand {
            OperandInfo::Tensor { shape, .. } => &shape[..],
            OperandInfo::Number(_) => &[],
        });
        let is_size =
            |it: i128| sizes.clone().any(|&size| it.abs_diff(size as i128) <= NEAR_A_SIZE);
        shaping.all(|(id, value)| id == operand || is_size(value)).then_some(())?;
        let (value, end) = (value.try_into().ok()?, i64::try_from(*sizes.max()?).ok()?);
        (0..end).contains(&value).then_some(Pivot { operand, value, end })
    }

    fn is_pivot(&self, operand: TensorId) -> bool {
        let value = |term: &Term| term.value.map(|value| &self.program.values[value]);
        let is_it =
            |term: &Term| matches!(value(term), Some(Value::Read(it)) if it.tensor == operand);
        let ranges = self.program.sizes.iter().flat_map(|size| &size.range);
        let mut ends = ranges.flat_map(|(start, end)| start.iter().chain(end));
        let is_slice = |position: &[Term]| {
            position.iter().any(is_it) && position.iter().all(|term| term.index.is_none())
        };
        // Samples could miss the turns of an end such as `k % 16`.
        ends.clone().any(is_it)
            && !ends.any(|term| matches!(value(term), Some(Value::Apply(..))))
            && self.program.bounds.iter().any(|bound| is_slice(&bound.position))
    }

    /// Whether each range keeps its length over a slide, or changes evenly and stays longer than 1.
    /// There is a request for each sample.
    pub fn slide_evenly(requests: [Self; 3], slide: &Slide) -> bool {
        let [Ok(first), Ok(middle), Ok(last)] = requests.map(Shapes::resolve) else { return false };
        (0..first.program.sizes.len()).all(|size| {
            let lens = [&first, &middle, &last].map(|it| it.len_of_range(size).unwrap_or(0) as i64);
            slide.slope(lens).is_some_and(|slope| slope == 0 || lens[0].min(lens[2]) > 1)
        })
    }
}
