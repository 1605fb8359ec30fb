//! Writes a random program: its statements, and the tensors that they name.

use crate::syntax::{
    Access, DType, Dim, Expr, Index, Position, Program, Role, SIZES, State, Statement, Tensor,
};
use fastrand::Rng;

pub(crate) struct Generator {
    pub rng: Rng,
    pub program: Program,
    /// The float and the integer type that most of the program uses.
    pub float: DType,
    pub integer: DType,
    /// Whether it writes bitwise operators, edges, statistics and scatters of extremes, and often.
    pub uses_rare_forms: bool,
    /// Whether it writes dependent ranges, recurrences and ranks, and often.
    pub uses_algorithms: bool,
    names: usize,
}

/// What an expression may use.
#[derive(Clone, Default)]
pub(crate) struct Scope {
    /// The axes of `..`, or of a statement without indices.
    pub leading: Option<Vec<Dim>>,
    /// None in a statement without indices.
    pub indices: Option<Vec<Index>>,
    /// Whether the value decides a branch, so that it must be the same on every device.
    pub needs_exact: bool,
    /// Of the recurrences around it.
    pub states: Vec<State>,
}

/// The same seed gives the same program. Of each 400 seeds, 200 give ordinary ones, 50 numerical
/// ones, 45 ones with rare forms, 25 derivatives, and 80 algorithms.
pub fn generate(seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let float = [DType::F32, DType::F32, DType::F64, DType::F64, DType::F16][rng.usize(..5)];
    let integer = [DType::I32, DType::I64, DType::U8][rng.usize(..3)];
    let kind = seed % 400;
    let mut generator = Generator {
        rng,
        program: Program::default(),
        float,
        integer,
        uses_rare_forms: (250..295).contains(&kind),
        uses_algorithms: kind >= 320,
        names: 0,
    };
    if (295..320).contains(&kind) {
        generator.derivatives();
        return generator.program;
    } else if (200..250).contains(&kind) {
        generator.program.is_numerical = true;
        generator.float = generator.pick(&[float, DType::F32, DType::F32, DType::F16, DType::BF16]);
        if seed.is_multiple_of(4) {
            generator.saturating()
        } else {
            generator.long_sum()
        };
        return generator.program;
    }
    for left in (0..generator.rng.usize(1..=3)).rev() {
        let statement = match generator.rng.usize(..10) {
            0..4 if left > 0 => generator.definition(Role::Temporary),
            0..7 => generator.definition(Role::Output),
            _ => generator.update(),
        };
        generator.program.statements.push(statement);
    }
    generator.program
}

impl Generator {
    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.rng.usize(..count) == 0
    }

    pub fn new_index(&mut self, size: usize) -> Index {
        self.names += 1;
        Index { name: self.names, size, is_interior: false, range: None, moves_with: 0 }
    }

    pub fn new_indices(&mut self, count: usize) -> Vec<Index> {
        let sizes: Vec<_> = (0..count).map(|_| self.rng.usize(..SIZES)).collect();
        sizes.into_iter().map(|size| self.new_index(size)).collect()
    }

    pub fn new_tensor(&mut self, dtype: DType, dims: Vec<Dim>, role: Role) -> usize {
        self.program.tensors.push(Tensor { dtype, dims, role, is_exact: true });
        self.program.tensors.len() - 1
    }

    pub fn dims(&mut self, most: usize) -> Vec<Dim> {
        (0..self.rng.usize(1..=most)).map(|_| Dim::Size(self.rng.usize(..SIZES))).collect()
    }

    /// One of the tensors so far that pass a test; most often the latest.
    pub fn existing(&mut self, suits: impl Fn(&Tensor) -> bool) -> Option<usize> {
        let tensors = &self.program.tensors;
        let found: Vec<_> = (0..tensors.len()).filter(|&at| suits(&tensors[at])).collect();
        let defined = found.iter().copied().rfind(|&at| tensors[at].role != Role::Input);
        let any = (!found.is_empty()).then(|| self.pick(&found));
        defined.filter(|_| self.rng.bool()).or(any)
    }

    fn dtype(&mut self) -> DType {
        let (float, integer) = (self.float, self.integer);
        self.pick(&[float, float, float, float, float, float, integer, DType::Bool])
    }

    fn definition(&mut self, role: Role) -> Statement {
        let dtype = self.dtype();
        let mut scope = Scope { needs_exact: self.one_in(4), ..Scope::default() };
        let like = self.existing(|tensor| {
            (1..=3).contains(&tensor.dims.len()) && !tensor.dims.contains(&Dim::One)
        });
        let mut dims = match like.filter(|_| !self.one_in(4)) {
            Some(like) => self.program.tensors[like].dims.clone(),
            None => self.dims(3),
        };
        if self.one_in(3) && !self.uses_algorithms {
            scope.leading = Some(dims);
        } else {
            if self.one_in(3) {
                dims.remove(self.rng.usize(..dims.len()));
            }
            if !dims.is_empty() && self.one_in(5) {
                scope.leading = Some(vec![dims.remove(0)]);
            }
            scope.indices = Some(self.indices_along(&dims));
        }
        let value = self.anchored(&scope, dtype, 3);

        let indices = scope.indices.clone().unwrap_or_default();
        let mut dims = self.leading_of(&value);
        dims.extend(indices.iter().map(|index| Dim::Size(index.size)));
        let tensor = self.new_tensor(dtype, dims, role);
        self.program.tensors[tensor].is_exact = scope.needs_exact || !dtype.is_float();
        let positions = scope.indices.map(|indices| plain(&indices));
        let left = Access { tensor, positions, has_leading: scope.leading.is_some() };
        Statement { left, operator: '=', indices, value }
    }

    fn update(&mut self) -> Statement {
        let can_update = |tensor: &Tensor| {
            matches!(tensor.role, Role::Input | Role::Target)
                && tensor.dtype != DType::Bool
                && !tensor.dims.is_empty()
                && !tensor.dims.contains(&Dim::One)
        };
        let tensor = self.existing(can_update).unwrap_or_else(|| {
            let (dtype, dims) =
                (if self.one_in(5) { self.integer } else { self.float }, self.dims(2));
            self.new_tensor(dtype, dims, Role::Target)
        });
        self.program.tensors[tensor].role = Role::Target;
        let Tensor { dtype, dims, .. } = self.program.tensors[tensor].clone();

        let mut operator = self.pick(&['=', '=', '+', '-', '*']);
        let mut scope = Scope::default();
        let mut indices = self.indices_along(&dims);
        let mut positions = plain(&indices);
        let at = self.rng.usize(..dims.len());
        match if self.uses_rare_forms && !self.one_in(4) { 3 } else { self.rng.usize(..6) } {
            0 | 1 if self.uses_algorithms => {
                if let (around @ [_, ..], [index, ..]) = indices.split_at_mut(dims.len() / 2) {
                    self.make_dependent(index, around, true);
                }
                positions = plain(&indices);
            }
            0 | 1 => scope.leading = Some(dims),
            2 => {
                indices[at].is_interior = true;
                positions[at] = Position::Shifted(indices[at], 0);
            }
            3 => {
                let source = self.new_indices(1)[0];
                positions[at] = self.lookup(source, indices[at].size);
                indices[at] = source;
                operator = self.pick(if self.uses_rare_forms { &['>', '<'] } else { &['+', '-'] });
                scope.needs_exact = self.uses_rare_forms;
            }
            4 if self.rng.bool() => {
                positions[at] = Position::Zero;
                indices.remove(at);
            }
            _ => {}
        }
        let has_leading = scope.leading.is_some();
        if has_leading {
            indices.clear();
        } else {
            scope.indices = Some(indices.clone());
        }
        let value = self.expression(&scope, dtype, 3);
        self.program.tensors[tensor].is_exact = !dtype.is_float();
        let left = Access { tensor, positions: (!has_leading).then_some(positions), has_leading };
        Statement { left, operator, indices, value }
    }

    fn indices_along(&mut self, dims: &[Dim]) -> Vec<Index> {
        let sizes = dims.iter().map(|dim| if let Dim::Size(size) = dim { *size } else { 0 });
        sizes.map(|size| self.new_index(size)).collect()
    }

    /// The broadcast of the leading axes that a value reads.
    fn leading_of(&self, value: &Expr) -> Vec<Dim> {
        let mut reversed: Vec<Dim> = Vec::new();
        value.for_each_read(&mut |access| {
            let named = access.positions.as_ref().map_or(0, Vec::len);
            let dims = self.program.tensors[access.tensor].dims.iter().rev().skip(named);
            for (at, &dim) in dims.enumerate() {
                match reversed.get_mut(at) {
                    Some(held) if dim != Dim::One => *held = dim,
                    Some(_) => {}
                    None => reversed.push(dim),
                }
            }
        });
        reversed.into_iter().rev().collect()
    }
}

pub(crate) fn plain(indices: &[Index]) -> Vec<Position> {
    indices.iter().map(|&index| Position::Shifted(index, 0)).collect()
}
