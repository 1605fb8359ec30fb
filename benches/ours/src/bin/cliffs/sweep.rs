//! Times cases of one dtype against their plain counterparts.

use std::hint::black_box;
use std::time::Instant;

use tensor_fn::prelude::*;

/// Of a full-sized operand: more than the caches hold, together with a second one or a result.
const OPERAND_BYTES: usize = 48 << 20;
/// The length of a row in the plain case.
const PLAIN_ROW: usize = 8192;

/// One case's result.
pub struct Row {
    pub family: String,
    pub case: String,
    pub ratio: f64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reduction {
    Sum,
    Max,
    Argmax,
}

impl Reduction {
    pub const ALL: [Self; 3] = [Self::Sum, Self::Max, Self::Argmax];

    /// Runs it, and gives the bytes of its operand and result.
    pub fn run<T: Element>(self, x: &Tensor<T>, axis: usize) -> usize {
        bytes(x)
            + match self {
                Self::Sum => bytes(&x.sum_axis(axis)),
                Self::Max => bytes(&x.max_axis(axis)),
                Self::Argmax => bytes(&x.argmax(axis)),
            }
    }
}

fn bytes<T: Element, S: Shape>(x: &Tensor<T, S>) -> usize {
    black_box(x).len() * size_of::<T>()
}

/// Adds, and gives the bytes of the operands and the result.
pub fn add<T: Element>(a: &Tensor<T>, b: &Tensor<T>) -> usize {
    bytes(a) + bytes(b) + bytes(&tensor_fn!(a + b))
}

/// The least time of several runs, in seconds for each byte that `run` says it moved.
pub fn pace(runs: usize, run: impl Fn() -> usize) -> f64 {
    let time = |_| {
        let start = Instant::now();
        let bytes = run();
        start.elapsed().as_secs_f64() / bytes as f64
    };
    (0..runs).map(time).fold(f64::INFINITY, f64::min)
}

pub struct Sweep<'a, T> {
    /// Two flat tensors, of which every operand is a view.
    data: [Tensor<T>; 2],
    /// The pace of the plain case of each reduction, and of `a + b` for none.
    plain: Vec<(Option<Reduction>, f64)>,
    filter: &'a [String],
    rows: &'a mut Vec<Row>,
    pub family: String,
}

impl<'a, T: Element> Sweep<'a, T> {
    pub fn new(filter: &'a [String], rows: &'a mut Vec<Row>, value: fn(usize) -> T) -> Self {
        let data = [(); 2].map(|()| Tensor::from_fn([OPERAND_BYTES / size_of::<T>()], value));
        Self { data, plain: Vec::new(), filter, rows, family: String::new() }
    }

    pub fn dtype(&self) -> DType {
        self.data[0].dtype()
    }

    /// `shape`, with its one 0 replaced by the size that makes a full-sized operand.
    pub fn fill(&self, shape: &[usize]) -> Vec<usize> {
        let rest = self.data[0].len() / shape.iter().filter(|&&size| size > 0).product::<usize>();
        shape.iter().map(|&size| if size == 0 { rest } else { size }).collect()
    }

    /// The first or the second operand, contiguous.
    pub fn operand(&self, which: usize, shape: &[usize]) -> Tensor<T> {
        self.data[which].slice(..shape.iter().product::<usize>()).reshape(shape)
    }

    /// Times `a + b`, where `a` is contiguous.
    pub fn map(&mut self, shape: &[usize], what: &str, b: &Tensor<T>) {
        let a = self.operand(0, shape);
        self.record(None, format!("{shape:?} + {what}"), || add(&a, b));
    }

    /// Times each reduction along each axis.
    pub fn reductions(&mut self, shape: &[usize]) {
        let x = self.operand(0, shape);
        for reduction in Reduction::ALL {
            for axis in 0..shape.len() {
                let case = format!("{reduction:?} of {shape:?} along {axis}").to_lowercase();
                self.record(Some(reduction), case, || reduction.run(&x, axis));
            }
        }
    }

    fn record(&mut self, reduction: Option<Reduction>, case: String, run: impl Fn() -> usize) {
        let name = format!("{}: {} {case}", self.family, self.dtype());
        if !self.filter.iter().all(|part| name.contains(part)) {
            return;
        }
        let plain = self.plain(reduction);
        // Only a case that looks slow is worth the time that rules out noise.
        let mut best = pace(2, &run);
        if best > 2.0 * plain {
            best = best.min(pace(3, &run));
        }
        if !self.filter.is_empty() {
            println!("{:5.1} {:5.1} GB/s  {name}", best / plain, 1e-9 / best);
        }
        self.rows.push(Row { family: self.family.clone(), case, ratio: best / plain });
    }

    fn plain(&mut self, reduction: Option<Reduction>) -> f64 {
        if let Some(known) = self.plain.iter().find(|known| known.0 == reduction) {
            return known.1;
        }
        let [a, b] = [0, 1].map(|which| self.operand(which, &self.fill(&[0, PLAIN_ROW])));
        let pace = pace(5, || reduction.map_or_else(|| add(&a, &b), |how| how.run(&a, 1)));
        self.plain.push((reduction, pace));
        pace
    }
}
