//! Random numbers. Each is a function of the call's key, of its place in the text and of its point's
//! number, so any device, thread, chunk or gradient that computes it gets the same.

use super::*;
use crate::ir::LEADING;

/// Odd, so that each draw of a call has a key of its own.
const KEY_STEP: u64 = 0xd1b5_4a32_d192_ed03;

#[derive(Clone, Copy, PartialEq)]
pub enum Distribution {
    Uniform,
    Normal,
}

impl Distribution {
    /// A number of the type `ty`, from 64 random bits.
    pub fn sample(self, graph: &mut Graph, bits: NodeId, ty: TypeId) -> NodeId {
        // The digits are signed, since processors convert those faster.
        let i64 = graph.types.fixed(DType::I64);
        let mut digits = |formula| {
            let digits = graph.formula(formula, &[("bits", bits)]);
            let digits = graph.convert(digits, i64);
            graph.convert(digits, ty)
        };
        match self {
            Self::Uniform => {
                let digits = digits("bits >> 11");
                let u = graph.formula("digits * 1.1102230246251565e-16", &[("digits", digits)]);
                // What the dtype would round up to 1 goes round to 0.
                let stored = graph.cast(u, ty);
                graph.formula("if stored == 1 { 0 } else { u }", &[("u", u), ("stored", stored)])
            }
            // The Box-Muller transform, of a radius from 40 bits and an angle from 24.
            Self::Normal => {
                let named =
                    [("radius", digits("(bits >> 24) + 1")), ("angle", digits("bits & 16777215"))];
                graph.formula(
                    "sqrt(-2 * ln(radius * 9.094947017729282e-13)) * cos(angle * 3.7450702829239286e-7)",
                    &named,
                )
            }
        }
    }
}

impl<'a> Checker<'a> {
    /// `rand(i, j)`
    pub fn draw_along(
        &mut self,
        distribution: Distribution,
        name: &Name,
        arguments: &'a [Expr],
        names: &Names<'a>,
    ) -> Result<DraftId> {
        let mut scope = Scope::default();
        for argument in arguments {
            let index = match &*argument.kind {
                ExprKind::Name(own) => names.index(own).map(|index| (index, own)),
                _ => None,
            };
            let Some((index, own)) = index else {
                bail!(
                    argument.span,
                    "`{name}` takes indices that are in force, as in `y[i, j] = x[i, j] + {name}(i, j)`; \
                     for each element of a tensor, write `{name}_like(x)`"
                );
            };
            let bit = 1 << self.visible(index, own)?;
            if Graph::scope_indices(&scope) & bit == 0 {
                scope.indices.extend(self.frame.scope_of(bit).indices);
            }
            self.mentions |= bit;
        }
        self.draw(distribution, name, scope, names)
    }

    /// `rand_like(x)`, or `rand_like(x[i, j])`
    pub fn draw_like(
        &mut self,
        distribution: Distribution,
        name: &Name,
        arguments: &'a [Expr],
        names: &Names<'a>,
    ) -> Result<DraftId> {
        call::check_arity(name, 1, arguments.len())?;
        // A statement of its own shows which leading axes are the argument's.
        let outer = self.enter(self.frame.has_indices, true);
        let draft = self.expression(&arguments[0], names)?;
        let value = self.close_one(draft, Demand::default())?;
        if let Some(leading) = self.graph.leading_of_node(value) {
            self.frame.leading.extend(&self.graph.leadings[leading]);
        }
        let leading = self.broadcast_leading();
        let mut inner = self.leave(outer, leading);

        let frame = &mut self.frame;
        frame.shape =
            self.obligations.broadcast(&frame.shape, &inner.shape, &name.text, name.span())?;
        frame.dots = frame.dots.or(inner.dots);
        frame.leading.append(&mut inner.leading);
        let indices = self.drafts[draft].mentions | self.graph.indices(value) & !LEADING;
        self.draw(distribution, name, Scope { leading, ..self.frame.scope_of(indices) }, names)
    }

    fn draw(
        &mut self,
        distribution: Distribution,
        name: &Name,
        scope: Scope,
        names: &Names<'a>,
    ) -> Result<DraftId> {
        let (key, place) = (self.key_operand(name.span())?, self.copy_for(name, names) as u64);
        let graph = &mut self.graph;
        let u64 = graph.types.fixed(DType::U64);
        let key = graph.read_whole(key, &Scope::default());
        let step = graph.integer(place.wrapping_mul(KEY_STEP).into(), u64);
        let parts = [graph.cast(key, u64), step];
        let counter = match scope == Scope::default() {
            true => graph.integer(0, u64),
            false => graph.add(Node::Ordinal(scope)),
        };
        let arguments = [graph.apply(Op::Add, &parts), graph.convert(counter, u64)];
        let bits = graph.apply(Op::RandomBits, &arguments);
        Ok(self.draft(DraftKind::Random(distribution, bits), name.span()))
    }
}
