//! Signatures of named functions: what they ask of arguments, and what they promise of results.

use super::Checker;
use super::names::{Binding, Names};
use super::shapes::{Axis, Leading, Shape};
use super::variables::Variable;
use crate::error::{Result, bail};
use crate::ir::{
    DType, Index, LeadingAxes, Node, Position, Read, Rule, Scope, Size, SizeId, Source, TensorId,
    Term,
};
use crate::limits;
use crate::syntax::{AxisName, TensorType};
use proc_macro2::Span;

/// What the arguments of one call have made of a signature's axes.
#[derive(Default)]
pub struct Sizes {
    /// Each named axis, its size, and what the macro knows of it.
    named: Vec<(String, SizeId, Axis)>,
    /// The axes that each parameter's `..` stands for.
    leading: Vec<(TensorId, usize)>,
}

/// The shape that a signature declares.
pub fn declared_shape(ty: &TensorType) -> Shape {
    let front = if ty.leading { Leading::Unknown } else { Leading::None };
    let axes = ty.axes.iter().map(|axis| match axis {
        AxisName::Named(name) => Axis::Named(name.text.clone()),
        AxisName::Fixed(size) => Axis::Fixed(*size),
        AxisName::Const(rust, _) => Axis::Const(rust.text.clone()),
    });
    Shape { front, axes: axes.collect() }
}

impl<'a> Checker<'a> {
    /// Checks that a tensor has the declared axes, and returns `names` with any that are new.
    pub(super) fn match_axes(
        &mut self,
        variable: &Variable,
        ty: &'a TensorType,
        sizes: &mut Sizes,
        span: Span,
        names: &Names<'a>,
    ) -> Result<Names<'a>> {
        let (declared, n) = (declared_shape(ty), ty.axes.len());
        let mismatch = |detail: String| {
            let found = &variable.shape;
            bail!(span, "this has shape {found}, but the signature says {declared}{detail}")
        };
        let Ok((_, axes)) = self.axes_of(variable, (n, ty.leading), span) else {
            return mismatch(String::new());
        };
        let mut names = names.clone();
        for (at, (name, found)) in ty.axes.iter().zip(axes).enumerate() {
            let mut size = Size {
                name: declared.axes[at].to_string(),
                range: None,
                fixed: None,
                axes: vec![(variable.tensor, n - 1 - at)],
            };
            let mut wanted = declared.axes[at].clone();
            match name {
                AxisName::Fixed(end) => {
                    size.range = Some((Vec::new(), vec![Term::constant(*end as i64)]))
                }
                AxisName::Const(rust, span) => {
                    let slot = self.rust_operand(rust, *span, &names)?;
                    size.range = Some((Vec::new(), self.plain_position(self.slots[slot].tensor)));
                }
                AxisName::Named(name) => {
                    match sizes.named.iter().find(|known| known.0 == name.text) {
                        Some((_, first, axis)) => {
                            size.axes.insert(0, self.graph.sizes[*first].axes[0]);
                            wanted = axis.clone();
                        }
                        None => {
                            sizes.named.push((
                                name.text.clone(),
                                self.graph.sizes.len(),
                                found.clone(),
                            ));
                            names = names.with(name, Binding::Axis(self.graph.sizes.len()));
                            wanted = found.clone();
                        }
                    }
                }
            }
            if wanted.contradicts(&found) {
                return mismatch(format!(": `{found}` stands where `{wanted}` is wanted"));
            }
            if size.range.is_some() || size.axes.len() > 1 {
                self.graph.rules.intern(Rule::Size(self.graph.sizes.len()));
            }
            self.graph.sizes.push(size);
        }
        Ok(names)
    }

    fn plain_position(&mut self, tensor: TensorId) -> Position {
        let ty = self.graph.types.fixed(DType::U64);
        let value =
            self.graph.add(Node::Read(Read { tensor, place: Vec::new(), leading: false, ty }));
        vec![Term { factor: 1, value: Some(value), index: None }]
    }

    pub(super) fn note_leading(&self, variable: &Variable, ty: &TensorType, sizes: &mut Sizes) {
        if ty.leading && !variable.shape.is_scalar() {
            sizes.leading.push((self.graph.shape_source(variable.tensor), ty.axes.len()));
        }
    }

    /// An index that no formula can name.
    pub(super) fn axis_index(&mut self, place: usize, span: Span) -> Result<Index> {
        let index = self.index_names.intern((String::new(), place));
        if index >= limits::INDEX_NAMES {
            bail!(span, "too many indices: the limit is {} names", limits::INDEX_NAMES);
        }
        Ok(index)
    }

    /// Gives a result with `..` exactly the broadcast of the parameters' leading axes.
    pub(super) fn with_leading(
        &mut self,
        mut result: Variable,
        n: usize,
        sizes: &Sizes,
        span: Span,
    ) -> Result<Variable> {
        let wanted =
            sizes.leading.iter().flat_map(|&(tensor, n)| self.graph.leading_axes(tensor, n));
        let wanted: Vec<_> = wanted.collect();
        let own = self.front_axes(result.tensor, n);
        let leading = self.graph.leading(wanted.clone());
        if let Some(leading) = leading {
            self.graph.rules.intern(Rule::Broadcast(leading));
        }
        if own.iter().any(|axes| !wanted.contains(axes)) {
            let zero = self.graph.integer(0, result.ty);
            let room = Source::Map(Scope { leading, indices: Vec::new() }, zero);
            let room = self.graph.define("the result's `..`", room);
            if let Some(own) = self.graph.leading(vec![(result.tensor, n)]) {
                self.graph.rules.intern(Rule::Fits(own, (room, 0)));
            }
        }
        if wanted.iter().any(|axes| !own.contains(axes)) {
            let mut scope = Scope { leading, indices: Vec::new() };
            for at in 0..n {
                let axes = vec![(result.tensor, n - 1 - at)];
                self.graph.sizes.push(Size { name: format!("i{at}"), axes, ..Size::default() });
                scope.indices.push((self.axis_index(at, span)?, self.graph.sizes.len() - 1));
            }
            let (place, ty) = (self.graph.place_of(&scope), self.graph.tensors[result.tensor].ty);
            let read = self.graph.add(Node::Read(Read {
                tensor: result.tensor,
                place,
                leading: true,
                ty,
            }));
            result.tensor = self.graph.define(&result.name, Source::Map(scope, read));
            let axes = result.shape.axes.split_off(result.shape.axes.len().saturating_sub(n));
            result = Variable {
                shape: Shape { front: Leading::Unknown, axes },
                untyped: None,
                ..result
            };
        }
        Ok(result)
    }

    /// Axes whose broadcast is all but the last `n` of a tensor. Unlike `Graph::leading_axes`, it
    /// may skip more axes than some of them have, so it only serves to compare.
    fn front_axes(&self, tensor: TensorId, n: usize) -> Vec<LeadingAxes> {
        let tensor = self.graph.shape_source(tensor);
        match self.graph.own_scope(tensor) {
            Some(Scope { leading, indices }) if indices.len() <= n => {
                let sources = leading.iter().flat_map(|&leading| &self.graph.leadings[leading]);
                let further = n - indices.len();
                sources
                    .flat_map(|&(source, m)| self.graph.leading_axes(source, m + further))
                    .collect()
            }
            _ => vec![(tensor, n)],
        }
    }
}
