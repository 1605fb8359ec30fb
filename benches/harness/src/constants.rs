//! The numbers in the workloads' formulas. `python_peers/constants.py` has the same.

/// Black-Scholes: the interest rate.
pub const RATE: f32 = 0.02;
/// Black-Scholes: the volatility.
pub const SIGMA: f32 = 0.3;
/// Black-Scholes: the drift of the log price.
pub const DRIFT: f32 = RATE + SIGMA * SIGMA / 2.0;

/// Layer norm: added to the variance.
pub const NORM_EPS: f32 = 1e-5;

/// Adam: the learning rate.
pub const LR: f32 = 1e-3;
/// Adam: the decay of the first moment.
pub const BETA1: f32 = 0.9;
/// Adam: the decay of the second moment.
pub const BETA2: f32 = 0.999;
/// Adam: added to the divisor.
pub const ADAM_EPS: f32 = 1e-8;
/// Adam: the first moment's bias correction at step 10.
pub const CORRECTION1: f32 = 0.651_321_56;
/// Adam: the second moment's bias correction at step 10.
pub const CORRECTION2: f32 = 0.009_955_12;

/// Scatter-add: the number of bins.
pub const BINS: usize = 1000;

/// The steps in time of one call of a solver. It is even, so that two grids can take turns.
pub const STEPS: usize = 10;
/// N-body: added to each squared distance.
pub const SOFTENING: f64 = 0.01;
/// Histogram: the number of bins between 0 and 1.
pub const BUCKETS: usize = 256;

/// Mandelbrot: the most steps of a point.
pub const MOST_STEPS: i32 = 100;
/// The number of nearest neighbours.
pub const NEIGHBOURS: usize = 10;
/// Top-k: how many are kept.
pub const TOP: usize = 50;
/// Dropout: the share of zeros.
pub const DROPPED: f32 = 0.1;
/// The width of an attention head.
pub const HEAD: usize = 64;
/// What `tanh` keeps attention's scores below.
pub const SOFT_CAP: f32 = 30.0;
