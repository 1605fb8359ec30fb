//! Indices whose ranges depend on other indices, or on data.
//!
//! Such an index runs over a hull that holds every range, and what lies outside its own is masked.
//! Autodiff and the passes then need to know nothing of it, and the planner narrows the loops.

use super::*;

impl Graph {
    /// Whether a point is within all of these indices' limits; none if they have none.
    pub fn within(&mut self, over: &Scope) -> Option<NodeId> {
        let mut tests = Vec::new();
        for &(index, size) in &over.indices {
            let Size { limits: Some(Limits { ends, .. }), range, .. } = self.sizes[size].clone()
            else {
                continue;
            };
            let hull = match range {
                Some((start, end)) => [self.sum_of(&start), self.sum_of(&end)],
                None => [self.sum_of(&[]), self.hull_len(index, size)],
            };
            let index = self.add(Node::Index(index));
            for (end, of_hull, op) in [(ends.0, hull[0], Op::Ge), (ends.1, hull[1], Op::Lt)] {
                tests.extend((end != of_hull).then(|| self.apply(op, &[index, end])));
            }
        }
        tests.into_iter().reduce(|all, test| self.apply(Op::And, &[all, test]))
    }

    /// The value that changes no result of a merge, in any dtype.
    pub fn neutral(&mut self, merge: Merge, ty: TypeId) -> NodeId {
        let mut infinite = |value| self.add(Node::Literal(Number::Float(value), ty));
        match merge {
            Merge::Min => infinite(f64::INFINITY),
            // A conversion saturates, but to `bool`.
            Merge::Max => {
                let least = infinite(f64::NEG_INFINITY);
                self.formula("if least < 0 { least } else { 0 }", &[("least", least)])
            }
            Merge::Sum => self.integer(0, ty),
            Merge::Prod => self.integer(1, ty),
        }
    }

    /// `value` where `holds`, and elsewhere what changes no result of a merge.
    pub fn masked(&mut self, holds: Option<NodeId>, merge: Merge, value: NodeId) -> NodeId {
        let Some(holds) = holds else { return value };
        let neutral = self.neutral(merge, self.ty(value));
        self.apply(Op::Select, &[holds, value, neutral])
    }

    /// The number of values that an index takes, as an `i64`.
    pub fn len_of(&mut self, index: Index, size: SizeId) -> NodeId {
        match self.sizes[size].limits {
            Some(Limits { ends: (start, end), .. }) => {
                self.formula("max(end - start, 0)", &[("end", end), ("start", start)])
            }
            None => self.hull_len(index, size),
        }
    }

    pub fn hull_len(&mut self, index: Index, size: SizeId) -> NodeId {
        self.add(Node::Len(Scope { leading: None, indices: vec![(index, size)] }))
    }

    /// The least and the greatest value of an index's hull.
    pub fn hull(&mut self, index: Index, size: SizeId) -> [Position; 2] {
        let first = self.sizes[size].range.clone().map_or(Vec::new(), |range| range.0);
        let len = Term { factor: 1, value: Some(self.hull_len(index, size)), index: None };
        [first.clone(), [first, vec![len, Term::constant(-1)]].concat()]
    }

    /// The part of `outer` with these indices, and with those that the limits of `over` and of
    /// ragged indices need.
    pub fn scope_with(&self, outer: &Scope, mut indices: Indices, over: Indices) -> Scope {
        for &(index, size) in outer.indices.iter().rev() {
            if let Some(limits) = &self.sizes[size].limits
                && (over & 1 << index != 0 || (limits.is_ragged && indices & 1 << index != 0))
            {
                indices |= limits.indices.iter().fold(0, |set, index| set | 1 << index);
            }
        }
        let indices = outer.indices.iter().copied().filter(|at| indices & 1 << at.0 != 0);
        Scope { leading: None, indices: indices.collect() }
    }

    /// Whether a tensor of this value over this scope would be [fleeting](Tensor::is_fleeting).
    pub fn is_fleeting(&self, scope: &Scope, value: NodeId) -> bool {
        self.in_steps(value) != 0 || scope.limits(&self.sizes).any(|at| at.1.is_ragged)
    }

    /// A position as an `i64`.
    pub fn sum_of(&mut self, position: &[Term]) -> NodeId {
        let i64 = self.types.fixed(DType::I64);
        let mut terms = Vec::new();
        for term in position {
            let index = term.index.map(|index| self.add(Node::Index(index)));
            let value = term.value.map(|value| self.saturated(value));
            let is_needed = term.factor != 1 || index.or(value).is_none();
            let factor = is_needed.then(|| self.integer(term.factor.into(), i64));
            let parts = [factor, index, value].into_iter().flatten();
            terms.extend(parts.reduce(|product, part| self.apply(Op::Mul, &[product, part])));
        }
        let sum = terms.into_iter().reduce(|sum, term| self.apply(Op::Add, &[sum, term]));
        sum.unwrap_or_else(|| self.integer(0, i64))
    }

    /// An integer as an `i64`, which is still huge if it is a `u64` too great for one.
    fn saturated(&mut self, value: NodeId) -> NodeId {
        let i64 = self.types.fixed(DType::I64);
        let signed = self.convert(value, i64);
        let ty = self.ty(value);
        if !self.types.is_strong(ty) || self.types.dtype(ty).is_some_and(|it| it != DType::U64) {
            return signed;
        }
        let named = [("x", signed), ("is_positive", self.formula("x > 0", &[("x", value)]))];
        self.formula("if is_positive && x < 0 { 4611686018427387904 } else { x }", &named)
    }
}
