//! Writes random expressions.
//!
//! Values stay tame, so that a tolerance means something, and whatever jumps or has a kink gets
//! exact arguments, so that rounding cannot change which side it lands on.

use crate::generate::{Generator, Scope, plain};
use crate::syntax::{Access, DType, Dim, Expr, Index, Position, Role, State, Tensor};

impl Scope {
    pub fn exact(&self) -> Self {
        Self { needs_exact: true, ..self.clone() }
    }

    pub fn with(&self, index: Index) -> Self {
        Self { indices: Some([self.indices(), &[index]].concat()), ..self.clone() }
    }

    pub fn indices(&self) -> &[Index] {
        self.indices.as_deref().unwrap_or_default()
    }
}

impl Generator {
    /// An expression that gives each of the scope's indices a size, and uses its `..`.
    pub fn anchored(&mut self, scope: &Scope, dtype: DType, depth: usize) -> Expr {
        let value = self.expression(scope, dtype, depth);
        self.anchor(value, scope, scope.indices(), dtype)
    }

    pub fn anchor(&mut self, value: Expr, scope: &Scope, indices: &[Index], dtype: DType) -> Expr {
        let mut missing = indices.to_vec();
        let mut leading = scope.leading.clone().filter(|_| scope.indices.is_some());
        value.for_each_read(&mut |access| {
            leading.take_if(|_| access.has_leading);
            for position in access.positions.iter().flatten() {
                missing
                    .retain(|index| !matches!(position, Position::Shifted(at, 0) if at == index));
            }
        });
        if missing.is_empty() && leading.is_none() {
            return value;
        }
        let anchor = self.new_read(leading, &missing, dtype);
        let name = if dtype == DType::Bool { "!=" } else { self.pick(&["+", "*"]) };
        Expr::Call(name, vec![value, anchor], dtype)
    }

    pub fn new_read(&mut self, leading: Option<Vec<Dim>>, indices: &[Index], dtype: DType) -> Expr {
        let has_leading = leading.is_some();
        let named = indices.iter().map(|index| Dim::Size(index.size));
        let dims = leading.into_iter().flatten().chain(named).collect();
        let tensor = self.new_tensor(dtype, dims, Role::Input);
        Expr::Read(Access { tensor, positions: Some(plain(indices)), has_leading })
    }

    pub fn expression(&mut self, scope: &Scope, dtype: DType, depth: usize) -> Expr {
        if depth == 0 {
            return self.read(scope, dtype);
        }
        let depth = depth - 1;
        if self.uses_rare_forms && self.one_in(3) {
            return self.rare_form(scope, dtype, depth);
        }
        if self.uses_algorithms && scope.indices().len() < 4 && self.one_in(3) {
            return self.algorithm(scope, dtype, depth.min(1));
        }
        match self.rng.usize(..16) {
            0 | 1 => self.read(scope, dtype),
            2..6 if scope.indices().len() < 4 => self.reduction(scope, dtype, depth),
            6 => {
                let condition = self.expression(scope, DType::Bool, depth.min(1));
                let branches =
                    [self.expression(scope, dtype, depth), self.right_side(scope, dtype, depth)];
                let [yes, no] = branches;
                Expr::If(Box::new([condition, yes, no]))
            }
            _ if dtype == DType::Bool => self.condition(scope, depth),
            7 => {
                let from = self.pick(&[self.float, self.integer, DType::Bool, DType::F32]);
                match scope.indices().first() {
                    Some(&index) if self.rng.bool() && dtype != DType::F16 => {
                        let small = vec![Expr::Index(index), Expr::Literal(5, DType::I64)];
                        Expr::Cast(Box::new(Expr::Call("%", small, DType::I64)), dtype)
                    }
                    _ if from.is_float() || !dtype.is_float() || from == DType::Bool => {
                        self.program.casts.push(from);
                        Expr::Cast(Box::new(self.expression(&scope.exact(), from, depth)), dtype)
                    }
                    _ => Expr::Cast(Box::new(self.read(scope, from)), dtype),
                }
            }
            8..11 if dtype.is_float() => self.float_function(scope, dtype, depth),
            11 => {
                let (name, scope) = (self.pick(&["min", "max"]), scope.exact());
                self.binary(name, &scope, dtype, depth)
            }
            _ => {
                let names: &[_] =
                    if dtype.is_float() { &["+", "-", "*"] } else { &["+", "-", "*", "/", "%"] };
                let name = self.pick(names);
                self.binary(name, scope, dtype, depth)
            }
        }
    }

    fn rare_form(&mut self, scope: &Scope, dtype: DType, depth: usize) -> Expr {
        let call = |name, arguments| Expr::Call(name, arguments, dtype);
        if !dtype.is_float() {
            let names = ["!", "&", "|", "^", "<<", ">>", "rem_euclid", "div_euclid"];
            return match self.pick(&names[..if dtype == DType::Bool { 4 } else { 8 }]) {
                "!" => call("!", vec![self.expression(scope, dtype, depth)]),
                name => self.binary(name, scope, dtype, depth),
            };
        }
        let x = self.expression(scope, dtype, depth);
        match (self.pick(&["softmax", "log_softmax", "hypot", "cbrt"]), scope.indices()) {
            _ if scope.needs_exact => x,
            (name @ ("softmax" | "log_softmax"), indices @ [_, ..]) => {
                let along = self.pick(indices);
                match indices.iter().any(|index| index.follows(along)) {
                    true => x,
                    false => Expr::Reduce(name, vec![along], Box::new(x), dtype),
                }
            }
            ("cbrt", _) => call("cbrt", vec![positive(x, dtype)]),
            _ => call("hypot", vec![x, positive(self.read(scope, dtype), dtype)]),
        }
    }

    fn binary(&mut self, name: &'static str, scope: &Scope, dtype: DType, depth: usize) -> Expr {
        let sides =
            vec![self.expression(scope, dtype, depth), self.right_side(scope, dtype, depth)];
        Expr::Call(name, sides, dtype)
    }

    /// Only here may a value be a plain number, so that every operation meets a tensor.
    fn right_side(&mut self, scope: &Scope, dtype: DType, depth: usize) -> Expr {
        match self.rng.usize(..8) {
            0 if dtype != DType::Bool => Expr::Literal(self.rng.i64(0..8), dtype),
            1 if dtype != DType::Bool => Expr::Plain(dtype),
            _ => self.expression(scope, dtype, depth),
        }
    }

    fn condition(&mut self, scope: &Scope, depth: usize) -> Expr {
        let (name, dtype) = match self.rng.usize(..5) {
            0 => (self.pick(&["&&", "||"]), DType::Bool),
            _ => (
                self.pick(&["<", "<=", ">", ">=", "==", "!="]),
                self.pick(&[self.float, self.integer]),
            ),
        };
        match *scope.indices() {
            [first, .., last] if dtype != DType::Bool && self.one_in(3) => {
                Expr::Call(name, vec![Expr::Index(first), Expr::Index(last)], DType::I64)
            }
            _ => self.binary(name, &scope.exact(), dtype, depth),
        }
    }

    fn float_function(&mut self, scope: &Scope, dtype: DType, depth: usize) -> Expr {
        let call = |name, arguments| Expr::Call(name, arguments, dtype);
        let positive = |x| positive(x, dtype);
        let name = match scope.needs_exact {
            true => self.pick(&["abs", "relu", "floor", "neg", "sqrt", "/"]),
            false => self.pick(&[
                "abs", "relu", "/", "sqrt", "ln", "exp", "tanh", "sin", "sigmoid", "detach",
            ]),
        };
        let kinks = matches!(name, "abs" | "relu" | "floor");
        let x = self.expression(&if kinks { scope.exact() } else { scope.clone() }, dtype, depth);
        match name {
            "/" => call("/", vec![x, positive(self.read(scope, dtype))]),
            "sqrt" | "ln" => call(name, vec![positive(x)]),
            "exp" => call(name, vec![call("neg", vec![call("sqrt", vec![positive(x)])])]),
            _ => call(name, vec![x]),
        }
    }

    pub fn reduction(&mut self, scope: &Scope, dtype: DType, depth: usize) -> Expr {
        let name = match dtype {
            DType::Bool => self.pick(&["any", "all"]),
            _ if !dtype.is_float() => self.pick(&["sum", "max", "min", "argmax", "argmin"]),
            _ if scope.needs_exact => self.pick(&["max", "min"]),
            _ if self.uses_rare_forms && self.rng.bool() => self.pick(&["var", "std", "norm"]),
            _ if self.uses_algorithms && self.one_in(8) => self.pick(&["var", "norm"]),
            _ => self.pick(&["sum", "sum", "sum", "mean", "mean", "max", "logsumexp", "prod"]),
        };
        let from = if name.starts_with("arg") { self.float } else { dtype };
        let mut inner = if matches!(name, "max" | "min" | "argmax" | "argmin") {
            scope.exact()
        } else {
            scope.clone()
        };
        let mut bound = Vec::new();
        if let Some(indices) = &mut inner.indices {
            let count = if self.one_in(6) && !name.starts_with("arg") { 2 } else { 1 };
            bound = self.new_indices(count);
            // Rows come from reducing along an axis that the statement also runs along.
            if let Some(last) = indices.last().copied().filter(|_| self.rng.bool()) {
                bound[0].size = last.size;
                if self.rng.bool() {
                    indices.pop();
                }
            }
            if self.uses_algorithms && !scope.indices().is_empty() && !self.one_in(5) {
                let may_be_empty = !matches!(name, "max" | "min" | "mean" | "var" | "logsumexp");
                self.make_dependent(&mut bound[0], scope.indices(), may_be_empty);
            }
            indices.extend(&bound);
        } else {
            inner.leading = Some(self.dims(2));
        }

        let mut value = match *scope.indices() {
            [.., row, column] if name == "sum" && self.rng.bool() => {
                let left = self.new_read(None, &[&[row], &bound[..]].concat(), from);
                let right = self.new_read(None, &[&bound[..], &[column]].concat(), from);
                Expr::Call("*", vec![left, right], from)
            }
            _ => self.expression(&inner, from, depth),
        };
        value = self.anchor(value, &Scope::default(), &bound, from);
        if name == "prod" {
            value = Expr::Call("tanh", vec![value], from);
        }
        if let ("sum", true, Some(&outer)) = (name, self.uses_algorithms, scope.indices().last())
            && self.one_in(3)
        {
            let sides = vec![Expr::Index(bound[0]), Expr::Index(outer)];
            let is_inside = Expr::Call(self.pick(&["<", "<=", ">", ">="]), sides, DType::I64);
            value = Expr::If(Box::new([is_inside, value, Expr::Literal(0, from)]));
        }
        let reduction = Expr::Reduce(name, bound, Box::new(value), from);
        if dtype.is_float() || dtype == DType::Bool {
            reduction
        } else {
            Expr::Cast(Box::new(reduction), dtype)
        }
    }

    pub fn read(&mut self, scope: &Scope, dtype: DType) -> Expr {
        let suits = |state: &&State| state.dtype == dtype && (state.is_exact || !scope.needs_exact);
        if let Some(&state) = scope.states.iter().rfind(suits).filter(|_| self.one_in(3)) {
            return Expr::State(state);
        }
        let is_usable = |tensor: &Tensor| {
            tensor.dtype == dtype
                && (tensor.is_exact || !scope.needs_exact)
                && !matches!(tensor.role, Role::Positions(_))
        };
        let (Some(indices), leading) = (&scope.indices, &scope.leading) else {
            let leading = scope.leading.as_deref().unwrap_or_default();
            let known =
                self.existing(|tensor| is_usable(tensor) && stretches(&tensor.dims, leading));
            let tensor = known.filter(|_| !self.one_in(4)).unwrap_or_else(|| {
                let dims = self.stretchable(leading);
                self.new_tensor(dtype, dims, Role::Input)
            });
            return Expr::Read(Access { tensor, positions: None, has_leading: true });
        };

        let has_index =
            |dim: &Dim| *dim == Dim::One || indices.iter().any(|at| Dim::Size(at.size) == *dim);
        let known = self.existing(|tensor| is_usable(tensor) && tensor.dims.iter().all(has_index));
        let Some(tensor) = known.filter(|_| !self.one_in(5)) else {
            let mut some = indices.clone();
            some.retain(|_| !self.one_in(4));
            if self.one_in(4) {
                self.rng.shuffle(&mut some);
            }
            some.drain(..some.len().saturating_sub(3));
            let leading = leading.as_deref().map(|leading| self.stretchable(leading));
            return self.new_read(leading, &some, dtype);
        };
        let mut dims = self.program.tensors[tensor].dims.clone();
        let has_leading = !dims.is_empty()
            && leading.as_ref().is_some_and(|leading| stretches(&dims[..1], leading));
        dims.drain(..usize::from(has_leading));
        let mut guards = Vec::new();
        let mut unused = indices.clone();
        let mut positions: Vec<_> = dims
            .iter()
            .rev()
            .map(|&dim| self.position(dim, indices, &mut unused, &mut guards))
            .collect();
        positions.reverse();
        let read = Expr::Read(Access { tensor, positions: Some(positions), has_leading });
        guards.into_iter().fold(read, |read, guard| match dtype {
            DType::Bool => Expr::Call("&&", vec![guard, read], dtype),
            _ => Expr::If(Box::new([guard, read, Expr::Literal(1, dtype)])),
        })
    }

    /// Mostly an index that is still `unused`, and otherwise anything that may be in range.
    fn position(
        &mut self,
        dim: Dim,
        indices: &[Index],
        unused: &mut Vec<Index>,
        guards: &mut Vec<Expr>,
    ) -> Position {
        let Dim::Size(size) = dim else { return Position::Zero };
        let index = match unused.iter().rposition(|index| index.size == size) {
            Some(at) if !self.one_in(6) => unused.remove(at),
            _ => {
                *indices.iter().find(|index| index.size == size).expect("the tensor was chosen so")
            }
        };
        let other = self.pick(indices);
        if self.uses_rare_forms && self.one_in(3) {
            let position = match self.rng.usize(..4) {
                0 => Position::Strided(self.pick(&[1, 2, -1]), index, other),
                1 => self.lookup(other, other.size),
                _ => Position::Shifted(index, self.pick(&[-7, -1, 1, 2])),
            };
            return Position::Edge(
                self.pick(&["wrap", "edge", "mirror"]),
                Box::new(position),
                size,
            );
        }
        let position = match self.rng.usize(..16) {
            0..8 if index.is_interior => return Position::Shifted(index, self.rng.i64(-1..=1)),
            0 | 1 => Position::Shifted(index, self.pick(&[-2, -1, 1])),
            2 => Position::Strided(self.pick(&[1, 2, -1]), index, other),
            3 => return Position::Reversed(index),
            4 => return self.lookup(other, size),
            _ => return Position::Shifted(index, 0),
        };
        // Without its guard, the position should be refused.
        if !self.one_in(20) {
            guards.push(Expr::InRange(position.clone(), size));
        }
        position
    }

    pub fn lookup(&mut self, index: Index, size: usize) -> Position {
        let tensor =
            self.new_tensor(self.integer, vec![Dim::Size(index.size)], Role::Positions(size));
        Position::Lookup(Access { tensor, positions: Some(plain(&[index])), has_leading: false })
    }

    /// Axes that broadcast to these.
    fn stretchable(&mut self, dims: &[Dim]) -> Vec<Dim> {
        let skipped = if self.one_in(3) { self.rng.usize(..=dims.len()) } else { 0 };
        dims[skipped..].iter().map(|&dim| if self.one_in(5) { Dim::One } else { dim }).collect()
    }
}

/// `x * x + 1`
pub(crate) fn positive(x: Expr, dtype: DType) -> Expr {
    Expr::Call(
        "+",
        vec![Expr::Call("*", vec![x.clone(), x], dtype), Expr::Literal(4, dtype)],
        dtype,
    )
}

fn stretches(dims: &[Dim], to: &[Dim]) -> bool {
    let mut pairs = dims.iter().rev().zip(to.iter().rev());
    dims.len() <= to.len() && pairs.all(|(dim, to)| dim == to || *dim == Dim::One)
}
