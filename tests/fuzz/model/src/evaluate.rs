//! Evaluates a program one statement and one element at a time.

use crate::number::{Value, call, is_close_call, reduce};
use crate::real::Real;
use crate::syntax::{
    Access, DType, Dim, End, Expr, Index, Position, Program, Role, SIZES, Statement, Steps,
};
use std::cmp::Ordering;
use std::collections::HashMap;
use std::ops::Range;

/// Row-major elements.
#[derive(Clone, Debug, Default)]
pub struct Array {
    /// The size of each axis.
    pub shape: Vec<usize>,
    /// The elements.
    pub values: Vec<Value>,
}

/// The program must be refused: a position is out of range, or an extreme is over nothing.
#[derive(Debug)]
pub struct Refused;

/// What came up in a run.
pub struct Scales {
    /// The greatest magnitude, slopes included. It is infinite if there is no one right answer.
    pub largest: f64,
    /// The gross slopes of all values. If a gradient underflows, its error is weighted by one.
    pub gross_slopes: f64,
}

struct Evaluator<'a> {
    sizes: [usize; SIZES],
    rounds_factors: bool,
    arrays: &'a mut [Array],
    leading: Vec<usize>,
    indices: Vec<(usize, i64)>,
    states: HashMap<usize, Value>,
    /// The reductions over every axis in this statement, which are the same at each point.
    totals: HashMap<*const Expr, Value>,
    scales: Scales,
}

/// Runs a program on an array for each of its tensors, of which only the operands' matter at the
/// start.
pub fn evaluate(
    program: &Program,
    sizes: [usize; SIZES],
    arrays: &mut [Array],
) -> Result<Scales, Refused> {
    let mut evaluator = Evaluator {
        sizes,
        rounds_factors: program.rounds_factors,
        arrays,
        leading: vec![],
        indices: vec![],
        states: HashMap::new(),
        totals: HashMap::new(),
        scales: Scales { largest: 1.0, gross_slopes: 0.0 },
    };
    program.statements.iter().try_for_each(|statement| evaluator.statement(program, statement))?;
    Ok(evaluator.scales)
}

impl Program {
    /// The plain float operand.
    pub const SCALE: f64 = 0.75;
    /// The plain integer operand.
    pub const COUNT: i64 = 3;

    /// The shape of one of its tensors.
    pub fn shape(&self, tensor: usize, sizes: [usize; SIZES]) -> Vec<usize> {
        let len = |dim: &Dim| if let Dim::Size(size) = dim { sizes[*size] } else { 1 };
        self.tensors[tensor].dims.iter().map(len).collect()
    }
}

/// Each point of a box, in row-major order.
fn points(shape: &[usize]) -> impl Iterator<Item = Vec<usize>> {
    (0..shape.iter().product()).map(move |mut flat: usize| {
        let mut point = vec![0; shape.len()];
        for (position, &len) in point.iter_mut().zip(shape).rev() {
            (flat, *position) = (flat / len, flat % len);
        }
        point
    })
}

impl Evaluator<'_> {
    fn statement(&mut self, program: &Program, statement: &Statement) -> Result<(), Refused> {
        let Statement { left, operator, indices, value } = statement;
        let (dtype, role) = (program.tensors[left.tensor].dtype, program.tensors[left.tensor].role);
        let (mut has_empty_extreme, mut has_empty_mean) = (false, false);
        value.for_each_reduction(&[], &mut |reduction, _| {
            let Expr::Reduce(name, own, value, _) = reduction else { return };
            if own.iter().any(|index| index.range.is_some()) {
                return;
            }
            let is_empty =
                if own.is_empty() { self.leading_of(value) } else { self.lens(own) }.contains(&0);
            has_empty_extreme |= is_empty && matches!(*name, "max" | "min" | "argmax" | "argmin");
            has_empty_mean |= is_empty && matches!(*name, "mean" | "var" | "std" | "logsumexp");
        });
        if has_empty_extreme {
            return Err(Refused);
        }

        self.totals.clear();
        let leading = match role {
            Role::Target if left.has_leading => self.arrays[left.tensor].shape.clone(),
            _ => self.leading_of(value),
        };
        if role != Role::Target {
            let shape = [leading.clone(), self.lens(indices)].concat();
            let values = vec![Value::Int(0); shape.iter().product()];
            self.arrays[left.tensor] = Array { shape, values };
        }
        let mut writes = Vec::new();
        for point in points(&leading) {
            self.leading = point;
            for (offset, value) in
                self.over(indices, &|this| Ok((this.offset(left)?, this.value(value)?)))?
            {
                let value = if *operator == '-' { call("neg", &[value], dtype) } else { value };
                writes.push((offset, value));
            }
        }
        // No point reads it, but its gradient is 0 times a NaN, as in PyTorch.
        if has_empty_mean && writes.is_empty() {
            self.scales.largest = f64::INFINITY;
        }
        writes.sort_by_key(|write| write.0);
        let mut values = Vec::new();
        for same in writes.chunk_by(|a, b| a.0 == b.0) {
            let offset = same[0].0;
            values.clear();
            values.extend(same.iter().map(|write| write.1));
            values.push(self.arrays[left.tensor].values[offset]);
            let mut value = match operator {
                '=' => values[0],
                '*' => call("*", &values, dtype),
                '>' => reduce("max", &values, dtype),
                '<' => reduce("min", &values, dtype),
                _ => reduce("sum", &values, dtype),
            };
            if role != Role::Temporary {
                value = value.cast(dtype);
            }
            self.note(value);
            self.arrays[left.tensor].values[offset] = value;
        }
        Ok(())
    }

    fn note(&mut self, value: Value) {
        self.scales.largest = self.scales.largest.max(magnitude(value));
        self.scales.gross_slopes += value.real().gross_slope;
    }

    fn lens(&self, indices: &[Index]) -> Vec<usize> {
        let len = |index: &Index| {
            self.sizes[index.size].saturating_sub(2 * usize::from(index.is_interior))
        };
        indices.iter().map(len).collect()
    }

    fn range(&self, index: &Index) -> Range<i64> {
        let (size, margin) = (self.sizes[index.size] as i64, i64::from(index.is_interior));
        let end = |end| match end {
            End::First => 0,
            End::Last => size,
            End::Shifted(name, shift @ (0 | 1)) => self.named(name) + shift,
            End::Shifted(name, shift @ ..0) => (self.named(name) + shift).max(0),
            End::Shifted(name, shift) => (self.named(name) + shift).min(size),
            End::Lookup(tensor, name) => {
                self.arrays[tensor].values[self.named(name) as usize].as_i64()
            }
        };
        index.range.map_or(margin..size - margin, |[start, stop]| end(start)..end(stop))
    }

    fn over<T>(
        &mut self,
        indices: &[Index],
        each: &impl Fn(&mut Self) -> Result<T, Refused>,
    ) -> Result<Vec<T>, Refused> {
        let [index, rest @ ..] = indices else { return Ok(vec![each(self)?]) };
        let mut results = Vec::new();
        for at in self.range(index) {
            self.indices.push((index.name, at));
            match rest {
                [] => results.push(each(self)?),
                _ => results.extend(self.over(rest, each)?),
            }
            self.indices.pop();
        }
        Ok(results)
    }

    fn leading_of(&self, value: &Expr) -> Vec<usize> {
        let mut reversed: Vec<usize> = Vec::new();
        value.for_each_read(&mut |access| {
            let named = access.positions.as_ref().map_or(0, Vec::len);
            for (at, &len) in self.arrays[access.tensor].shape.iter().rev().skip(named).enumerate()
            {
                match reversed.get_mut(at) {
                    Some(held) if len != 1 => *held = len,
                    Some(_) => {}
                    None => reversed.push(len),
                }
            }
        });
        reversed.into_iter().rev().collect()
    }

    fn index(&self, index: &Index) -> i64 {
        self.named(index.name)
    }

    fn named(&self, name: usize) -> i64 {
        self.indices.iter().rfind(|held| held.0 == name).expect("the index is in scope").1
    }

    fn position(&self, position: &Position) -> Result<i64, Refused> {
        Ok(match position {
            Position::Zero => 0,
            Position::Shifted(index, shift) => self.index(index) + shift,
            Position::Reversed(index) => self.sizes[index.size] as i64 - 1 - self.index(index),
            Position::Strided(factor, first, second) => {
                factor * self.index(first) + self.index(second)
            }
            Position::Lookup(access) => {
                self.arrays[access.tensor].values[self.offset(access)?].as_i64()
            }
            Position::Edge(name, position, size) => {
                brought_inside(name, self.position(position)?, self.sizes[*size] as i64)
            }
        })
    }

    fn offset(&self, access: &Access) -> Result<usize, Refused> {
        let shape = &self.arrays[access.tensor].shape;
        let named = access.positions.as_deref().unwrap_or_default();
        let implied = shape.len() - named.len();
        shape.iter().enumerate().try_fold(0, |offset, (axis, &len)| {
            let position = match axis.checked_sub(implied) {
                Some(at) => usize::try_from(self.position(&named[at])?).map_err(|_| Refused)?,
                None if len == 1 => 0,
                None => self.leading[self.leading.len() - implied + axis],
            };
            if position < len { Ok(offset * len + position) } else { Err(Refused) }
        })
    }

    fn value(&mut self, expr: &Expr) -> Result<Value, Refused> {
        let value = match expr {
            Expr::Read(access) => self.arrays[access.tensor].values[self.offset(access)?],
            Expr::Literal(value, dtype) if dtype.is_float() => {
                Value::Float(Real::constant(*value as f64 / 4.0))
            }
            Expr::Literal(value, _) => Value::Int(*value),
            Expr::Plain(dtype) if dtype.is_float() => Value::Float(Real::constant(Program::SCALE)),
            Expr::Plain(_) => Value::Int(Program::COUNT),
            Expr::Index(index) => Value::Int(self.index(index)),
            Expr::Call(name @ ("&&" | "||"), sides, _) => match self.value(&sides[0])? {
                first if first == Value::Int((*name == "||").into()) => first,
                _ => self.value(&sides[1])?,
            },
            Expr::Call(name, arguments, dtype) => match &arguments[..] {
                [x] => call(name, &[self.value(x)?], *dtype),
                [a @ Expr::Call(..), b @ Expr::Read(Access { positions: Some(place), .. })]
                    if self.rounds_factors
                        && *name == "*"
                        && place.len() == 2
                        && dtype.compute() != *dtype =>
                {
                    let mut factor = self.value(a)?.real();
                    factor.error += dtype.epsilon() / 2.0 * factor.value.abs();
                    call(name, &[Value::Float(factor), self.value(b)?], *dtype)
                }
                [a, b] => call(name, &[self.value(a)?, self.value(b)?], *dtype),
                _ => unreachable!("no function has more arguments"),
            },
            Expr::If(parts) => match self.value(&parts[0])? {
                Value::Int(0) => self.value(&parts[2])?,
                _ => self.value(&parts[1])?,
            },
            Expr::InRange(position, size) => {
                Value::Int((0..self.sizes[*size] as i64).contains(&self.position(position)?).into())
            }
            Expr::Cast(value, dtype) => self.value(value)?.cast(*dtype),
            Expr::Reduce(name, indices, value, dtype) if indices.is_empty() => {
                self.total(expr, name, value, *dtype)?
            }
            Expr::Derivative(_, written_out) => {
                let real = self.value(written_out)?.real();
                Value::Float(Real {
                    error: real.error + 1.0,
                    slope_error: real.slope_error + 1.0,
                    ..real
                })
            }
            Expr::Reduce(name, indices, value, dtype) if name.ends_with("softmax") => {
                let row = self.over(indices, &|this| this.value(value))?;
                let parts = [self.value(value)?, reduce("logsumexp", &row, *dtype)];
                let logarithm = call("-", &parts, *dtype);
                if *name == "softmax" { call("exp", &[logarithm], *dtype) } else { logarithm }
            }
            Expr::Reduce(name, indices, value, dtype) => {
                let values = self.over(indices, &|this| this.value(value))?;
                match name.starts_with("arg") {
                    true if values.is_empty() => Value::Int(-1),
                    true => Value::Int(
                        self.range(&indices[0]).start + self.reduce(name, &values, *dtype).as_i64(),
                    ),
                    false if values.is_empty() && ["max", "min"].contains(name) => {
                        let end = if *name == "max" { f64::NEG_INFINITY } else { f64::INFINITY };
                        Value::Float(Real::constant(end)).cast(*dtype)
                    }
                    false => self.reduce(name, &values, *dtype),
                }
            }
            Expr::State(state) => self.states[&state.name],
            Expr::Steps(steps) => self.steps(steps)?,
            Expr::Rank(name, rank, index, value) => self.rank(name, rank, index, value)?,
        };
        self.note(value);
        Ok(value)
    }

    /// A scan takes all its steps, whichever state is asked for.
    fn steps(&mut self, steps: &Steps) -> Result<Value, Refused> {
        let Steps { name, index, states, start, step } = steps;
        let all = |this: &mut Self, parts: &[Expr]| -> Result<Vec<_>, _> {
            parts.iter().map(|part| this.value(part)).collect()
        };
        let mut order: Vec<_> = self.range(index).collect();
        if name.starts_with('r') {
            order.reverse();
        }
        let (mut state, mut asked) = (all(self, start)?, None);
        for at in order {
            self.states.extend(states.iter().map(|it| it.name).zip(state));
            self.indices.push((index.name, at));
            state = all(self, step)?;
            self.indices.pop();
            if name.ends_with("scan") && at == self.index(index) {
                asked = Some(state[0]);
            }
        }
        Ok(asked.unwrap_or(state[0]))
    }

    fn rank(
        &mut self,
        name: &str,
        rank: &Position,
        index: &Index,
        value: &Expr,
    ) -> Result<Value, Refused> {
        let mut all = self.over(&[*index], &|this| Ok((this.index(index), this.value(value)?)))?;
        all.sort_by(|&(_, a), &(_, b)| {
            let rising = match (a, b) {
                (Value::Int(a), Value::Int(b)) => a.cmp(&b),
                _ => in_order(a.real().value, b.real().value),
            };
            if name.ends_with("back") { rising.reverse() } else { rising }
        });
        let rank = usize::try_from(self.position(rank)?).map_err(|_| Refused)?;
        let &(at, value) = all.get(rank).ok_or(Refused)?;
        Ok(if name.starts_with("arg") { Value::Int(at) } else { value })
    }

    fn total(
        &mut self,
        whole: &Expr,
        name: &str,
        value: &Expr,
        dtype: DType,
    ) -> Result<Value, Refused> {
        if let Some(&total) = self.totals.get(&(whole as *const Expr)) {
            return Ok(total);
        }
        let outer = self.leading.clone();
        let mut values = Vec::new();
        for point in points(&self.leading_of(value)) {
            self.leading = point;
            values.push(self.value(value)?);
        }
        self.leading = outer;
        let total = self.reduce(name, &values, dtype);
        self.totals.insert(whole, total);
        Ok(total)
    }

    fn reduce(&mut self, name: &str, values: &[Value], dtype: DType) -> Value {
        let scale = match name {
            // A sum's error follows the size of its terms, even where they cancel.
            "sum" => values.iter().map(|&value| magnitude(value)).fold(0.0, f64::hypot),
            "argmax" | "argmin" if is_close_call(name, values) => f64::INFINITY,
            _ => 0.0,
        };
        self.scales.largest = self.scales.largest.max(scale);
        let result = reduce(name, values, dtype);
        if matches!(name, "norm" | "std") {
            // The gradient of the square under the root may underflow too.
            self.scales.gross_slopes += 2.0 * result.real().value * result.real().gross_slope;
        }
        result
    }
}

/// NaN is the greatest.
fn in_order(a: f64, b: f64) -> Ordering {
    a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
}

/// Steps back over the ends until it is inside.
fn brought_inside(name: &str, mut position: i64, size: i64) -> i64 {
    while size > 0 && !(0..size).contains(&position) {
        position = match (name, position < 0) {
            _ if size == 1 => 0,
            ("wrap", true) => position + size,
            ("wrap", false) => position - size,
            ("mirror", true) => -position,
            ("mirror", false) => 2 * (size - 1) - position,
            (_, true) => 0,
            (_, false) => size - 1,
        };
    }
    position
}

/// NaN counts as infinite, and so does a value that may overflow.
fn magnitude(value: Value) -> f64 {
    match value {
        Value::Float(x) if x.value.is_nan() || x.slope.is_nan() || !x.error.is_finite() => {
            f64::INFINITY
        }
        Value::Float(x) => x.value.abs().max(x.slope.abs()),
        Value::Int(_) => 0.0,
    }
}
