//! Writes programs with `grad` and `jvp`. The evaluator gets each derivative written out by the rules
//! of calculus, so a program's own gradient checks one order more.

use crate::generate::{Generator, Scope, plain};
use crate::syntax::{Access, DType, Dim, Expr, Index, Program, Role, Statement};

/// A derivative by the tensor `x`, along the tensor `v`.
struct Along {
    x: usize,
    v: usize,
    dtype: DType,
}

/// It holds a function that has no rule here.
struct NoRule;

impl Generator {
    pub fn derivatives(&mut self) {
        self.float = self.pick(&[DType::F32, DType::F64]);
        while self.try_derivatives().is_none() {
            self.program = Program::default();
        }
        self.program.differentiates = true;
    }

    fn try_derivatives(&mut self) -> Option<()> {
        let (dtype, count) = (self.float, self.rng.usize(1..=2));
        let indices = self.new_indices(count);
        let scope = Scope { indices: Some(indices.clone()), ..Scope::default() };
        let mut value = self.anchored(&scope, dtype, 3);
        let mut y = self.define_float(Role::Temporary, &indices, value.clone());
        for orders_left in (0..self.rng.usize(1..=2)).rev() {
            let x = self.existing(|it| it.role == Role::Input && it.dtype == dtype)?;
            let v = self.new_tensor(dtype, self.program.tensors[x].dims.clone(), Role::Input);
            value = Along { x, v, dtype }.of(&value).ok()??;
            if orders_left == 0 && self.rng.bool() {
                let total = Expr::Reduce("sum", indices, Box::new(value), dtype);
                let text = format!("sum(grad(x{y}, x{x}) * x{v})");
                self.define_float(Role::Output, &[], Expr::Derivative(text, Box::new(total)));
                break;
            }
            let names: Vec<_> = indices.iter().map(Index::to_string).collect();
            let text = format!("jvp(x{y}, x{x}, x{v})[{}]", names.join(", "));
            let role = if orders_left == 0 { Role::Output } else { Role::Temporary };
            y = self.define_float(role, &indices, Expr::Derivative(text, Box::new(value.clone())));
        }
        Some(())
    }

    fn define_float(&mut self, role: Role, indices: &[Index], value: Expr) -> usize {
        let dims = indices.iter().map(|index| Dim::Size(index.size)).collect();
        let tensor = self.new_tensor(self.float, dims, role);
        self.program.tensors[tensor].is_exact = false;
        let left = Access { tensor, positions: Some(plain(indices)), has_leading: false };
        self.program.statements.push(Statement {
            left,
            operator: '=',
            indices: indices.into(),
            value,
        });
        tensor
    }
}

impl Along {
    /// None if it is 0.
    fn of(&self, expr: &Expr) -> Result<Option<Expr>, NoRule> {
        let dtype = self.dtype;
        Ok(match expr {
            Expr::Read(access) if access.tensor == self.x => {
                Some(Expr::Read(Access { tensor: self.v, ..access.clone() }))
            }
            Expr::Call(_, _, own) | Expr::Reduce(.., own) | Expr::Cast(_, own)
                if !own.is_float() =>
            {
                None
            }
            Expr::Call(name, arguments, _) => {
                let mut terms = Vec::new();
                for (place, argument) in arguments.iter().enumerate() {
                    if let Some(change) = self.of(argument)?.filter(|_| *name != "detach") {
                        terms.push(self.times(self.slope(name, arguments, place, expr)?, change));
                    }
                }
                terms.into_iter().reduce(|a, b| Expr::Call("+", vec![a, b], dtype))
            }
            Expr::If(parts) => {
                let [yes, no] = [self.of(&parts[1])?, self.of(&parts[2])?];
                let or_zero = |branch: Option<Expr>| branch.unwrap_or(Expr::Literal(0, dtype));
                (yes.is_some() || no.is_some())
                    .then(|| Expr::If(Box::new([parts[0].clone(), or_zero(yes), or_zero(no)])))
            }
            // A cast would round the derivative too, and a comparison has none.
            Expr::Cast(value, _) if self.of(value)?.is_some() => return Err(NoRule),
            Expr::Reduce(name, indices, value, _) => {
                let Some(change) = self.of(value)? else { return Ok(None) };
                let total = |name, term| Expr::Reduce(name, indices.clone(), Box::new(term), dtype);
                let weight = Expr::Call("exp", vec![(**value).clone()], dtype);
                Some(match *name {
                    "sum" | "mean" => total(name, change),
                    "logsumexp" => {
                        let parts = [self.times(weight.clone(), change), weight];
                        Expr::Call("/", parts.map(|term| total("sum", term)).into(), dtype)
                    }
                    _ => return Err(NoRule),
                })
            }
            _ => None,
        })
    }

    /// Of `y`, the call of `name`, by its argument at `place`.
    fn slope(
        &self,
        name: &str,
        arguments: &[Expr],
        place: usize,
        y: &Expr,
    ) -> Result<Expr, NoRule> {
        let call =
            |name, a: &Expr, b: &Expr| Expr::Call(name, vec![a.clone(), b.clone()], self.dtype);
        let [minus_one, half, one] = [-4, 2, 4].map(|quarters| Expr::Literal(quarters, self.dtype));
        Ok(match (name, place) {
            ("+", _) | ("-", 0) => one,
            ("-" | "neg", _) => minus_one,
            ("*", _) => arguments[1 - place].clone(),
            ("/", 0) => call("/", &one, &arguments[1]),
            ("/", _) => call("*", &minus_one, &call("/", y, &arguments[1])),
            ("sqrt", _) => call("/", &half, y),
            ("ln", _) => call("/", &one, &arguments[0]),
            ("exp", _) => y.clone(),
            ("tanh", _) => call("-", &one, &call("*", y, y)),
            ("sigmoid", _) => call("*", y, &call("-", &one, y)),
            _ => return Err(NoRule),
        })
    }

    fn times(&self, a: Expr, b: Expr) -> Expr {
        Expr::Call("*", vec![a, b], self.dtype)
    }
}
