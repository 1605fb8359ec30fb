//! `wrap`, `edge` and `mirror`. Each becomes the arithmetic that a user would write, in which the
//! devices find an interior that needs none.

use super::access::TensorAxis;
use super::*;
use crate::ir::{Size, Term};

#[derive(Clone, Copy, PartialEq)]
pub enum Edge {
    Wrap,
    Nearest,
    Mirror,
}

impl Edge {
    pub fn misplaced(self, span: Span) -> Error {
        let name = ["wrap", "edge", "mirror"][self as usize];
        let message = format!(
            "`{name}` takes its size from an axis, so it must be a whole position: write \
             `x[{name}(i + 1)]`, and not `x[{name}(i) + 1]`"
        );
        Error::new(span, message)
    }

    /// Of the axis's size `n`: after how many positions it repeats, or where it ends.
    const fn period(self) -> &'static str {
        match self {
            Self::Wrap | Self::Nearest => "n",
            Self::Mirror => "max(2 * n - 2, 1)",
        }
    }

    const fn inside(self) -> &'static str {
        match self {
            Self::Wrap => "rem_euclid(p, period)",
            Self::Nearest => "min(max(p, 0), period - 1)",
            Self::Mirror => "min(abs(p % period), period - abs(p % period))",
        }
    }
}

impl<'a> Checker<'a> {
    pub fn edge(
        &mut self,
        edge: Edge,
        name: &Name,
        arguments: &'a [Expr],
        names: &Names<'a>,
    ) -> Result<DraftId> {
        call::check_arity(name, 1, arguments.len())?;
        let inner = self.expression(&arguments[0], names)?;
        Ok(self.draft(DraftKind::Edge(edge, inner), name.span()))
    }

    pub fn brought_inside(
        &mut self,
        edge: Edge,
        inner: DraftId,
        axis: &TensorAxis,
    ) -> Result<Position> {
        let terms = self.sum_of_terms(inner)?;
        let size = self.size_of_axis(axis)?;
        let period = self.graph.formula(edge.period(), &[("n", size)]);
        let mut sum = None;
        for &term in &terms {
            if let Some(index) = ir::lone_index(&[term]) {
                self.offer_size(index, axis);
            }
            let term = self.term_as_node(term, edge, period);
            sum = Some(sum.map_or(term, |sum| self.graph.apply(Op::Add, &[sum, term])));
        }
        // Only an empty axis has no position to offer, so its first stands for all.
        self.bound(&Position::new(), axis)?;
        let Some(sum) = sum else { return Ok(terms) };
        let value = self.graph.formula(edge.inside(), &[("p", sum), ("period", period)]);
        Ok(vec![Term { factor: 1, value: Some(value), index: None }])
    }

    fn size_of_axis(&mut self, axis: &TensorAxis) -> Result<NodeId> {
        if let AxisSize::Fixed(size) = axis.size {
            let i64 = self.graph.types.fixed(DType::I64);
            return Ok(self.graph.integer(size.into(), i64));
        }
        let axes = vec![(self.graph.shape_source(axis.tensor), axis.from_last)];
        let (size, sizes) = (Size { axes, ..Size::default() }, &mut self.graph.sizes);
        let id = sizes.iter().position(|known| *known == size).unwrap_or_else(|| {
            sizes.push(size);
            sizes.len() - 1
        });
        let index = self.index_named("", 0, axis.span)?;
        Ok(self.graph.add(Node::Len(Scope { leading: None, indices: vec![(index, id)] })))
    }

    fn term_as_node(&mut self, term: Term, edge: Edge, period: NodeId) -> NodeId {
        let i64 = self.graph.ty(period);
        let index = term.index.map(|index| self.graph.add(Node::Index(index)));
        let value = term.value.map(|value| match self.is_size(value) {
            true => self.graph.convert(value, i64),
            false => self.as_signed(value, edge, period),
        });
        let factor = self.graph.integer(term.factor.into(), i64);
        let parts = index.into_iter().chain(value);
        parts.fold(factor, |product, part| self.graph.apply(Op::Mul, &[product, part]))
    }

    /// An `i64` that lands where `value` does, which may be a `u64` too great for one, such as a hash.
    fn as_signed(&mut self, value: NodeId, edge: Edge, period: NodeId) -> NodeId {
        let graph = &mut self.graph;
        let (i64, u64) = (graph.ty(period), graph.types.fixed(DType::U64));
        let signed = graph.convert(value, i64);
        if graph.types.dtype(graph.ty(value)).is_some_and(|dtype| dtype != DType::U64) {
            return signed;
        }
        let stand_in = if edge == Edge::Nearest {
            graph.integer(1 << 62, i64)
        } else {
            let unsigned = [value, period].map(|node| graph.convert(node, u64));
            let rest = graph.apply(Op::Rem, &unsigned);
            graph.convert(rest, i64)
        };
        let is_positive = graph.formula("x > 0", &[("x", value)]);
        let named = [("x", signed), ("is_positive", is_positive), ("stand_in", stand_in)];
        graph.formula("if is_positive && x < 0 { stand_in } else { x }", &named)
    }
}
