//! Resolves every size of a program.

mod ranges;
mod rules;

use super::crop::{self, Crop};
use super::{Backing, Goal, OperandInfo, Refusal, Request};
use crate::program::{
    LeadingAxes, LeadingId, Program, Scope, SizeId, Source, TensorId, Value, ValueId, WriteKind,
};
use crate::{DType, Dims, Number};
use std::iter::successors;

/// The most axes that a tensor has.
const MAX_RANK: usize = 32;

/// The size of one axis.
#[derive(Clone, Copy, Debug)]
pub(super) struct Extent {
    pub len: usize,
    /// Whether its type fixes its size, so that it does not stretch even at 1.
    is_const: bool,
}

impl Extent {
    fn stretches(self) -> bool {
        self.len == 1 && !self.is_const
    }
}

type Extents = Dims<Extent>;

/// The values that an index takes.
#[derive(Clone, Copy, Debug)]
pub(super) struct IndexRange {
    pub start: i64,
    pub extent: Extent,
}

/// Each part is resolved when first needed, since parts depend on each other in any order.
pub(super) struct Shapes<'a> {
    pub program: &'static Program,
    pub has_limits: bool,
    dtypes: &'static [DType],
    operands: &'a [OperandInfo],
    request: Request<'a>,
    tensors: Vec<Option<Extents>>,
    spans: Vec<Option<IndexRange>>,
    leadings: Vec<Option<Extents>>,
    largest: usize,
    /// As [`Plan::crops`](super::Plan::crops).
    pub crops: Vec<Option<Crop>>,
    /// Whether tensors have the shapes of their crops, as in a backward pass.
    is_cropped: bool,
}

type OrRefusal<T = ()> = Result<T, Refusal>;

fn lens(extents: &[Extent]) -> Dims {
    extents.iter().map(|extent| extent.len).collect()
}

fn is_set(bits: u8, bit: usize) -> bool {
    bit < u8::BITS as usize && bits >> bit & 1 == 1
}

impl<'a> Shapes<'a> {
    pub fn resolve(request: Request<'a>) -> OrRefusal<Self> {
        let program = request.program;
        let mut shapes = Self {
            program,
            has_limits: program.sizes.iter().any(|size| size.limits.is_some()),
            dtypes: request.instance.dtypes,
            operands: request.operands,
            request,
            tensors: vec![None; program.tensors.len()],
            spans: vec![None; program.sizes.len()],
            leadings: vec![None; program.leadings.len()],
            largest: 0,
            crops: Vec::new(),
            is_cropped: false,
        };
        program.rules.iter().try_for_each(|rule| shapes.check(rule))?;
        for tensor in 0..program.forward_len {
            shapes.resolve_tensor(tensor)?;
        }
        for bound in &program.bounds {
            shapes.resolve_scope(&bound.scope)?;
        }
        for value in &program.values {
            if let Value::Len(scope) | Value::Ordinal(scope) = value {
                shapes.resolve_scope(scope)?;
            }
        }
        let visible = (0..request.operands.len()).chain(program.results.iter().copied());
        shapes.largest = visible.map(|tensor| shapes.len(tensor)).max().unwrap_or(0);
        if !request.goal.tracked().is_empty() {
            shapes.crops = crop::find(request, &shapes);
        }
        if let Goal::Gradients { .. } = request.goal {
            shapes.resolve_gradients()?;
        }
        Ok(shapes)
    }

    /// Crops the operands, and then resolves the definitions that take their shapes from them.
    fn resolve_gradients(&mut self) -> OrRefusal {
        self.is_cropped = true;
        for (extents, crop) in self.tensors.iter_mut().zip(&self.crops) {
            if let (Some(extents), Some(crop)) = (extents, crop) {
                extents.iter_mut().zip(crop.shape()).for_each(|(extent, len)| extent.len = len);
            }
        }
        let mut gradients = self.program.forward_len..self.program.tensors.len();
        gradients.try_for_each(|tensor| self.resolve_tensor(tensor).map(drop))
    }

    /// The crop whose shape this tensor has.
    pub fn crop(&self, tensor: TensorId) -> Option<&Crop> {
        if let Some(crop) = self.crops.get(tensor) {
            return crop.as_ref().filter(|_| self.is_cropped);
        }
        match self.program.tensors[tensor].source {
            _ if self.crops.is_empty() => None,
            Source::Seed(like) | Source::Write(_, like, _) => self.crop(like),
            Source::Map(Scope { leading: Some(leading), ref indices }, _) if indices.is_empty() => {
                let [(like, 0)] = self.program.leadings[leading][..] else { return None };
                self.crop(like)
            }
            _ => None,
        }
    }

    /// The shape of a padded operand's data, if the tensor is that operand or collects its gradient.
    pub fn unpadded(&self, tensor: TensorId) -> Option<Dims> {
        match (&self.program.tensors[tensor].source, self.operands.get(tensor)) {
            (_, Some(OperandInfo::Tensor { backing: Backing::Padded(shape), .. })) => {
                Some(shape.clone())
            }
            (&Source::Write(WriteKind::Spread, like, _), _)
                if like < self.operands.len() && tensor >= self.program.forward_len =>
            {
                self.unpadded(like)
            }
            (Source::Write(WriteKind::Add, ..), _) => {
                let earlier = |&sum: &TensorId| self.program.tensors[sum].source.base();
                self.program.gradients.iter().find_map(|&(operand, gradient)| {
                    let shape = self.unpadded(operand)?;
                    successors(Some(gradient), earlier).any(|sum| sum == tensor).then_some(shape)
                })
            }
            _ => None,
        }
    }

    /// The leading axes of every scope that has been resolved.
    pub fn leading_axes_in_use(&self) -> impl Iterator<Item = LeadingAxes> {
        let leadings = self.program.leadings.iter().zip(&self.leadings);
        leadings.filter(|leading| leading.1.is_some()).flat_map(|leading| leading.0.iter().copied())
    }

    /// A forward plan leaves the gradients' sizes open.
    pub fn is_resolved(&self, tensor: TensorId) -> bool {
        self.tensors[tensor].is_some()
    }

    pub fn tensor(&self, tensor: TensorId) -> Dims {
        lens(self.extents(tensor))
    }

    /// The number of elements, saturating.
    pub fn len(&self, tensor: TensorId) -> usize {
        self.extents(tensor).iter().fold(1, |len, extent| len.saturating_mul(extent.len))
    }

    /// The number of elements in the largest operand or result. Beyond it, a temporary is large.
    pub fn largest(&self) -> usize {
        self.largest
    }

    /// The same among the operands alone.
    pub fn largest_operand(&self) -> usize {
        (0..self.operands.len()).map(|tensor| self.len(tensor)).max().unwrap_or(0)
    }

    pub fn span(&self, size: SizeId) -> IndexRange {
        self.spans[size].expect("sizes in use are resolved")
    }

    /// None if the size is not in use.
    pub fn len_of_range(&self, size: SizeId) -> Option<usize> {
        Some(self.spans[size]?.extent.len)
    }

    pub fn leading(&self, scope: &Scope) -> &[Extent] {
        let resolved = |id: LeadingId| self.leadings[id].as_deref().expect("scopes are resolved");
        scope.leading.map_or(&[], resolved)
    }

    /// The number of points in a scope, saturating.
    pub fn points(&self, scope: &Scope) -> usize {
        let named = scope.indices.iter().map(|&(_, size)| self.span(size).extent);
        let extents = self.leading(scope).iter().copied().chain(named);
        extents.fold(1, |points, extent| points.saturating_mul(extent.len))
    }

    /// A value that the plan may rest on.
    pub fn constant(&self, value: ValueId) -> Option<Number> {
        match &self.program.values[value] {
            Value::Literal(number, _) => Some(*number),
            Value::Read(read) => {
                self.number(read.tensor).filter(|_| !self.request.is_loose(read.tensor))
            }
            Value::Len(scope) => Some(Number::Int(self.points(scope) as i128)),
            Value::Index(_) | Value::Ordinal(_) | Value::Apply(..) => None,
        }
    }

    pub fn number(&self, tensor: TensorId) -> Option<Number> {
        match self.operands.get(tensor) {
            Some(OperandInfo::Number(number)) => Some(*number),
            _ => None,
        }
    }

    fn extents(&self, tensor: TensorId) -> &[Extent] {
        self.tensors[tensor].as_deref().expect("tensors in use are resolved")
    }

    /// A tensor as messages show it.
    pub fn describe(&self, tensor: TensorId) -> String {
        format!("`{}` {:?}", self.program.tensors[tensor].name, self.tensor(tensor))
    }

    fn resolve_tensor(&mut self, tensor: TensorId) -> OrRefusal<&[Extent]> {
        if self.tensors[tensor].is_none() {
            let definition = &self.program.tensors[tensor];
            let extents = match &definition.source {
                Source::Operand(..) => match &self.operands[tensor] {
                    OperandInfo::Number(_) => Extents::new(),
                    OperandInfo::Tensor { shape, const_axes, .. } => (shape.iter().enumerate())
                        .map(|(axis, &len)| Extent {
                            len,
                            is_const: is_set(*const_axes, shape.len() - 1 - axis),
                        })
                        .collect(),
                },
                Source::Seed(like) => self.resolve_tensor(*like)?.into(),
                Source::Map(scope, _) => self.resolve_scope(scope)?,
                Source::Reduce(scope, over, _) => {
                    self.resolve_scope(over)?;
                    self.resolve_scope(scope)?
                }
                Source::Write(_, like, write) => {
                    self.resolve_scope(&write.scope)?;
                    self.resolve_tensor(*like)?.into()
                }
                source => {
                    self.resolve_scope(&source.points())?;
                    self.resolve_scope(&source.own_scope().expect("the others have one"))?
                }
            };
            if extents.len() > MAX_RANK {
                return Err(Refusal::Shape(format!(
                    "`{}` would have rank {}, and the most is {MAX_RANK}: merge some axes first",
                    definition.name,
                    extents.len()
                )));
            }
            self.tensors[tensor] = Some(extents);
        }
        Ok(self.extents(tensor))
    }

    fn resolve_scope(&mut self, scope: &Scope) -> OrRefusal<Extents> {
        let mut extents = match scope.leading {
            Some(leading) => self.resolve_leading(leading)?,
            None => Extents::new(),
        };
        for &(_, size) in &scope.indices {
            extents.push(self.resolve_span(size)?.extent);
        }
        Ok(extents)
    }

    fn leading_axes(&mut self, (tensor, skipped): LeadingAxes) -> OrRefusal<Extents> {
        self.check_rank(tensor, skipped, false)?;
        let extents = self.extents(tensor);
        Ok(extents[..extents.len() - skipped].into())
    }

    fn resolve_leading(&mut self, leading: LeadingId) -> OrRefusal<Extents> {
        if let Some(extents) = &self.leadings[leading] {
            return Ok(extents.clone());
        }
        // From the last axis on, each with the tensor that gave it.
        let mut joined: Dims<(Extent, TensorId)> = Dims::new();
        for &source in &self.program.leadings[leading] {
            for (at, &extent) in self.leading_axes(source)?.iter().rev().enumerate() {
                match joined.get_mut(at) {
                    None => joined.push((extent, source.0)),
                    Some(held) if held.0.len == extent.len => held.0.is_const |= extent.is_const,
                    Some(held) if held.0.stretches() => *held = (extent, source.0),
                    Some(_) if extent.stretches() => {}
                    Some(&mut held) => return Err(self.mismatch(held, (extent, source.0))),
                }
            }
        }
        let extents: Extents = joined.iter().rev().map(|pair| pair.0).collect();
        self.leadings[leading] = Some(extents.clone());
        Ok(extents)
    }

    fn mismatch(&self, first: (Extent, TensorId), second: (Extent, TensorId)) -> Refusal {
        let advice = if first.0.len == 1 || second.0.len == 1 {
            "an axis whose type is a const does not stretch; convert it with `into_shaped`"
        } else {
            "aligned from the right, each pair of axes must be equal or hold a 1"
        };
        Refusal::Shape(format!(
            "cannot broadcast {} with {}: sizes {} and {} differ, and {advice}",
            self.describe(first.1),
            self.describe(second.1),
            first.0.len,
            second.0.len
        ))
    }
}
