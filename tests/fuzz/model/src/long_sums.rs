//! Writes the programs that strain rounding and range: long sums of distances or of scaled
//! products, under reductions that compare them, and functions that saturate.

use crate::generate::{Generator, plain};
use crate::syntax::{Access, DType, Dim, Expr, Index, LONG, Role, Statement};

impl Generator {
    pub fn long_sum(&mut self) {
        let indices @ [i, j, d] = [0, 1, LONG].map(|size| self.new_index(size));
        let x = self.input(&[i, d]);
        let y = if self.one_in(3) { self.input(&[d, j]) } else { self.input(&[j, d]) };
        let is_distance = self.rng.usize(..5) < 2;
        let term = if is_distance { self.distance(x, y) } else { self.product(x, y, indices) };
        let name = self.pick(&["sum", "sum", "sum", "mean"]);
        let mut score = Expr::Reduce(name, vec![d], Box::new(term), self.float);
        score = match self.rng.usize(..6) {
            0 | 1 => self.call("neg", [score]),
            2 => self.scaled(score, &[i, j]),
            _ => score,
        };
        if self.one_in(4) {
            score = self.define(Role::Temporary, self.float, &[i, j], score);
        }
        let often = if is_distance { "logsumexp" } else { "" };
        let name = self.pick(&[often, often, often, "logsumexp", "max", "min", "argmin"]);
        if name.is_empty() {
            self.define(Role::Output, self.float, &[i, j], score);
        } else {
            let dtype = if name == "argmin" { DType::I64 } else { self.float };
            let best = Expr::Reduce(name, vec![j], Box::new(score), self.float);
            self.define(Role::Output, dtype, &[i], best);
        }
    }

    pub fn saturating(&mut self) {
        let [i, j] = [0, 1].map(|size| self.new_index(size));
        let x = self.input(&[i, j]);
        let value = match self.pick(&["atan2", "/", "prod", "", "", ""]) {
            "" => self.activated(x),
            "prod" => {
                let product = Expr::Reduce("prod", vec![j], Box::new(x), self.float);
                self.define(Role::Output, self.float, &[i], product);
                return;
            }
            name => {
                let y = self.input(&[j]);
                self.call(name, [x, y])
            }
        };
        self.define(Role::Output, self.float, &[i, j], value);
    }

    fn distance(&mut self, x: Expr, y: Expr) -> Expr {
        let difference = self.call("-", [x, y]);
        match self.one_in(4) {
            true => self.call("abs", [difference]),
            false => self.call("*", [difference.clone(), difference]),
        }
    }

    fn product(&mut self, x: Expr, y: Expr, [i, j, d]: [Index; 3]) -> Expr {
        let x = match self.rng.usize(..6) {
            0 => self.scaled(x, &[i, d]),
            1 => self.activated(x),
            _ => x,
        };
        let product = self.call("*", [x, y]);
        (0..self.pick(&[0, 1, 1, 2])).fold(product, |term, _| self.scaled(term, &[i, j, d]))
    }

    fn activated(&mut self, x: Expr) -> Expr {
        let name = self.pick(&["tanh", "sigmoid", "silu", "atan", "relu"]);
        self.call(name, [x])
    }

    /// Multiplied or divided by a number, or by a tensor along one of these indices.
    fn scaled(&mut self, value: Expr, indices: &[Index]) -> Expr {
        let scale = match indices.get(self.rng.usize(..=indices.len())) {
            Some(&index) => self.input(&[index]),
            None => Expr::Plain(self.float),
        };
        let name = self.pick(&["*", "*", "/"]);
        self.call(name, [value, scale])
    }

    fn call<const N: usize>(&self, name: &'static str, arguments: [Expr; N]) -> Expr {
        Expr::Call(name, arguments.into(), self.float)
    }

    fn input(&mut self, indices: &[Index]) -> Expr {
        self.new_read(None, indices, self.float)
    }

    /// Adds a statement, and gives a read of what it defines.
    fn define(&mut self, role: Role, dtype: DType, indices: &[Index], value: Expr) -> Expr {
        let dims = indices.iter().map(|index| Dim::Size(index.size)).collect();
        let tensor = self.new_tensor(dtype, dims, role);
        self.program.tensors[tensor].is_exact = !dtype.is_float();
        let left = Access { tensor, positions: Some(plain(indices)), has_leading: false };
        let indices = indices.to_vec();
        self.program.statements.push(Statement {
            left: left.clone(),
            operator: '=',
            indices,
            value,
        });
        Expr::Read(left)
    }
}
