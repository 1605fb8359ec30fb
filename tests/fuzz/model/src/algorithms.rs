//! Writes ranges that depend on indices, recurrences and ranks.

use crate::expressions::positive;
use crate::generate::{Generator, Scope};
use crate::syntax::{DType, Dim, End, Expr, Index, Position, Role, State, Steps};

impl Generator {
    /// Gives `index` a range that moves with one of the indices around it.
    pub fn make_dependent(&mut self, index: &mut Index, around: &[Index], may_be_empty: bool) {
        let outer = self.pick(around);
        index.moves_with = outer.moves_with | 1 << outer.name;
        let at = |shift| End::Shifted(outer.name, shift);
        let mut lookup = || {
            let (dims, role) = (vec![Dim::Size(outer.size)], Role::Positions(index.size));
            End::Lookup(self.new_tensor(self.integer, dims, role), outer.name)
        };
        index.range = if outer.size != index.size {
            let (first, second) = (lookup(), lookup());
            let ranges = [[first, End::Last], [End::First, second], [first, second]];
            Some(self.pick(&ranges[..if may_be_empty { 3 } else { 1 }]))
        } else {
            let ranges = [
                [End::First, at(1)],
                [at(0), End::Last],
                [at(-2), at(1)],
                [at(0), at(12)],
                [End::First, at(0)],
                [at(1), End::Last],
            ];
            Some(self.pick(&ranges[..if may_be_empty { 6 } else { 4 }]))
        };
    }

    pub fn algorithm(&mut self, scope: &Scope, dtype: DType, depth: usize) -> Expr {
        match self.rng.usize(..7) {
            0 | 1 if dtype != DType::Bool => self.rank(scope, dtype, depth),
            0..4 => self.reduction(scope, dtype, depth),
            _ => self.recurrence(scope, dtype, depth),
        }
    }

    /// An index that is often along the same axis as one in force.
    fn index_beside(&mut self, around: &[Index]) -> Index {
        let mut index = self.new_indices(1)[0];
        if !around.is_empty() && self.rng.bool() {
            index.size = self.pick(around).size;
        }
        index
    }

    fn rank(&mut self, scope: &Scope, dtype: DType, depth: usize) -> Expr {
        let mut index = self.index_beside(scope.indices());
        let rank = match scope.indices().last() {
            Some(_) if self.one_in(5) => {
                self.make_dependent(&mut index, scope.indices(), false);
                Position::Zero
            }
            Some(&last) if last.size == index.size => Position::Shifted(last, 0),
            Some(&last) => self.lookup(last, index.size),
            None => Position::Zero,
        };
        let names = ["nth", "nth_back", "argnth", "argnth_back"];
        let name = self.pick(&names[..if dtype.is_float() { 2 } else { 4 }]);
        let from = if name.starts_with("arg") { self.float } else { dtype };
        let mut inner = scope.exact().with(index);
        // One order serves every rank only if the values do not depend on the rank.
        if scope.indices().len() > usize::from(self.one_in(4)) {
            inner.indices.as_mut().unwrap().remove(scope.indices().len() - 1);
        }
        let value = self.expression(&inner, from, depth);
        let value = self.anchor(value, &Scope::default(), &[index], from);
        let ranked = Expr::Rank(name, rank, index, Box::new(value));
        if name.starts_with("arg") { Expr::Cast(Box::new(ranked), dtype) } else { ranked }
    }

    fn recurrence(&mut self, scope: &Scope, dtype: DType, depth: usize) -> Expr {
        let is_scan = !scope.indices().is_empty() && !self.one_in(3);
        let mut outer = scope.clone();
        let (name, index) = if is_scan {
            let at = self.rng.usize(..scope.indices().len());
            // A state has a value for one lane only, so no scan across lanes may read it.
            outer.states.clear();
            let lanes = outer.indices.as_mut().unwrap();
            let along = lanes.remove(at);
            lanes.retain(|lane| !lane.follows(along));
            (self.pick(&["scan", "rscan"]), along)
        } else {
            let mut index = self.index_beside(scope.indices());
            if !scope.indices().is_empty() && self.one_in(3) {
                self.make_dependent(&mut index, scope.indices(), true);
            }
            (self.pick(&["fold", "rfold"]), index)
        };
        let stops = !is_scan && dtype != DType::Bool && self.one_in(3);
        outer.needs_exact |= stops;

        let others = [self.float, self.integer, DType::Bool];
        let dtypes = [dtype, self.pick(&others), self.pick(&others)];
        let count = if stops { 1 } else { self.pick(&[1, 1, 2, 3]) };
        let state = |&dtype: &DType| State {
            name: self.new_index(0).name,
            dtype,
            is_exact: outer.needs_exact || !dtype.is_float(),
        };
        let states: Vec<_> = dtypes[..count].iter().map(state).collect();
        let start = states.iter().map(|state| self.read(&outer, state.dtype)).collect();
        let mut inner = outer.with(index);
        inner.states.extend(&states);
        let mut step: Vec<_> =
            states.iter().map(|&state| self.step(&inner, index, state, depth)).collect();
        if stops {
            let sides = vec![Expr::State(states[0]), self.read(&outer, dtype)];
            let goes_on = Expr::Call(self.pick(&["<", ">"]), sides, dtype);
            step[0] = Expr::If(Box::new([goes_on, step[0].clone(), Expr::State(states[0])]));
        }
        Expr::Steps(Box::new(Steps { name, index, states, start, step }))
    }

    fn step(&mut self, scope: &Scope, index: Index, state: State, depth: usize) -> Expr {
        let dtype = state.dtype;
        let input = self.expression(scope, dtype, depth);
        let input = self.anchor(input, &Scope::default(), &[index], dtype);
        let name = if dtype == DType::Bool { "!=" } else { self.pick(&["+", "-"]) };
        let next = Expr::Call(name, vec![Expr::State(state), input], dtype);
        // A float is damped, so that neither it nor its error grows with each step.
        let bounded = match state.is_exact {
            _ if !dtype.is_float() => return next,
            true => Expr::Call("/", vec![next.clone(), positive(next, dtype)], dtype),
            false => Expr::Call("tanh", vec![next], dtype),
        };
        Expr::Call("*", vec![bounded, Expr::Literal(3, dtype)], dtype)
    }
}
