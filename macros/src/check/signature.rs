//! Signatures of named functions: what they ask of arguments, and what they promise of results.

use super::*;
use crate::ir::{LeadingAxes, Size, SizeId, Term};
use crate::syntax::{AxisName, TensorType};

/// What the arguments of one call have made of a signature's axes.
#[derive(Default)]
pub struct SignatureAxes {
    /// Each named axis, its size, and what the macro knows of it.
    named: HashMap<String, (SizeId, AxisSize)>,
    /// The axes that each parameter's `..` stands for.
    pub leading: Vec<LeadingAxes>,
}

impl Shape {
    /// The shape that a signature declares.
    pub fn declared(ty: &TensorType) -> Self {
        let front = if ty.leading { FrontAxes::Unknown } else { FrontAxes::None };
        let axes = ty.axes.iter().map(|axis| match axis {
            AxisName::Named(name) => AxisSize::Named(name.text.clone()),
            AxisName::Fixed(size) => AxisSize::Fixed(*size),
            AxisName::Const(rust, _) => AxisSize::Const(rust.text.clone()),
        });
        Self { front, axes: axes.collect() }
    }
}

impl<'a> Checker<'a> {
    /// Checks that a tensor has the declared axes, and returns `names` with any that are new.
    pub fn match_axes(
        &mut self,
        variable: &Variable,
        ty: &'a TensorType,
        sizes: &mut SignatureAxes,
        span: Span,
        mut names: Names<'a>,
    ) -> Result<Names<'a>> {
        let (declared, n) = (Shape::declared(ty), ty.axes.len());
        let mismatch = |detail: String| {
            let found = &variable.shape;
            bail!(span, "this has shape {found}, but the signature says {declared}{detail}")
        };
        let Ok((_, axes)) = self.axes_of(variable, (n, ty.leading), span) else {
            return mismatch(String::new());
        };
        for (at, (name, found)) in ty.axes.iter().zip(axes).enumerate() {
            let (id, mut wanted) = (self.graph.sizes.len(), declared.axes[at].clone());
            let axes = vec![(variable.tensor, n - 1 - at)];
            let mut size = Size { name: wanted.to_string(), axes, ..Size::default() };
            match name {
                AxisName::Fixed(end) => {
                    size.range = Some((vec![], vec![Term::constant(*end as i64)]))
                }
                AxisName::Const(rust, span) => {
                    let slot = self.rust_operand(rust, *span, &names)?;
                    size.range = Some((vec![], self.plain_position(self.slots[slot].tensor)));
                }
                AxisName::Named(name) => {
                    let (first, axis) =
                        sizes.named.entry(name.text.clone()).or_insert((id, found.clone()));
                    wanted = axis.clone();
                    match self.graph.sizes.get(*first) {
                        Some(first) => size.axes.insert(0, first.axes[0]),
                        None => names = names.with(name, Binding::Axis(id)),
                    }
                }
            }
            if wanted.contradicts(&found) {
                return mismatch(format!(": `{found}` stands where `{wanted}` is wanted"));
            }
            if size.range.is_some() || size.axes.len() > 1 {
                self.graph.rules.intern(Rule::Size(id));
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

    /// Gives a result with `..` exactly the broadcast of the parameters' leading axes.
    pub fn give_leading_axes(
        &mut self,
        result: &mut Variable,
        n: usize,
        sizes: &SignatureAxes,
        span: Span,
    ) -> Result<()> {
        let wanted =
            sizes.leading.iter().flat_map(|&(tensor, n)| self.graph.leading_axes(tensor, n));
        let wanted: Vec<_> = wanted.collect();
        let own = self.front_axes(result.tensor, n);
        let leading = self.graph.leading(wanted.clone());
        if let Some(leading) = leading {
            self.graph.rules.intern(Rule::Broadcast(leading));
        }
        if own.iter().any(|axes| !wanted.contains(axes)) {
            // Axes that no parameter has must fit those that they have: a tensor of zeros stands for these.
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
                scope.indices.push((self.index_named("", at, span)?, self.graph.sizes.len() - 1));
            }
            let (place, ty) = (self.graph.place_of(&scope), self.graph.tensors[result.tensor].ty);
            let read = Read { tensor: result.tensor, place, leading: true, ty };
            let read = self.graph.add(Node::Read(read));
            result.tensor = self.graph.define(&result.name, Source::Map(scope, read));
            let axes = result.shape.axes.split_off(result.shape.axes.len().saturating_sub(n));
            (result.shape, result.untyped) = (Shape { front: FrontAxes::Unknown, axes }, None);
        }
        Ok(())
    }

    /// Axes whose broadcast is all but the last `n` of a tensor. Unlike `Graph::leading_axes`, it
    /// may skip more axes than some of them have, so it only serves to compare.
    fn front_axes(&self, tensor: TensorId, n: usize) -> Vec<LeadingAxes> {
        let tensor = self.graph.shape_source(tensor);
        match self.graph.own_scope(tensor) {
            Some(Scope { leading, indices }) if indices.len() <= n => {
                let sources = leading.iter().flat_map(|&leading| &self.graph.leadings[leading]);
                let further = n - indices.len();
                sources.flat_map(|&(of, m)| self.graph.leading_axes(of, m + further)).collect()
            }
            _ => vec![(tensor, n)],
        }
    }
}
