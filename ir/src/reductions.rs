//! The table of reductions. The checker, autodiff and every device follow from it, so a new
//! reduction is one row.

use crate::{DType, Domain, Number, Op};

/// How two values of a reduction's state merge. Every device implements these four.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Merge {
    /// As accurate as pairwise summation; integers wrap.
    Sum,
    /// Integers wrap.
    Prod,
    /// Passes NaN on. On `bool` it is `any`.
    Max,
    /// Passes NaN on. On `bool` it is `all`.
    Min,
}

impl Merge {
    /// The result over nothing.
    pub fn start(self, dtype: DType) -> Number {
        match (self, dtype.integer_range()) {
            (Self::Sum, _) => Number::Int(0),
            (Self::Prod, _) => Number::Int(1),
            (Self::Max, Some((least, _))) => Number::Int(least),
            (Self::Min, Some((_, greatest))) => Number::Int(greatest),
            (Self::Max, None) => Number::Float(f64::NEG_INFINITY),
            (Self::Min, None) => Number::Float(f64::INFINITY),
        }
    }

    /// The primitive that merges two values.
    pub const fn op(self) -> Op {
        [Op::Add, Op::Mul, Op::Max, Op::Min][self as usize]
    }

    /// Its name in formulas.
    pub const fn name(self) -> &'static str {
        ["sum", "prod", "max", "min"][self as usize]
    }
}

/// A reduction, as a monoid: each point has a *state* of one or more values, the states of any two
/// parts merge into that of the whole, and the result is a function of the last state.
///
/// Each value of the state, a *component*, starts and merges by one of the four [`Merge`]s. A
/// component may be measured against others, its *leads*, as `logsumexp`'s total is against the
/// maximum. Before it merges, it is then *rebased* from its part's leads to those of the whole.
///
/// The result must not depend on where the leads lie, since no gradient passes through those of
/// the whole.
///
/// Where no rebase exists, a component may use the final values of those before it, at the cost of
/// one more pass over the points. Such a row needs a twin in `RUNNING`.
#[derive(Debug)]
pub struct ReductionRow {
    /// Its name in formulas.
    pub name: &'static str,
    /// The dtypes that it takes.
    pub domain: Domain,
    /// What its argument is converted to first.
    pub widening: Widening,
    /// Whether it has no value over nothing.
    pub needs_a_point: bool,
    /// Whether it runs along indices that are in force, and gives a value for each point.
    pub keeps_its_index: bool,
    /// Its components. Those before a rebased one, and not rebased themselves, are that one's leads.
    pub state: &'static [ComponentRow],
    /// The result: a formula of the components, of `count`, the number of points, and of `x` if it
    /// keeps its index.
    pub finish: &'static str,
}

/// One value of a reduction's state.
#[derive(Debug)]
pub struct ComponentRow {
    /// Its name in the row's formulas.
    pub name: &'static str,
    /// How two parts' values merge.
    pub merge: Merge,
    /// Its value for one point: a formula of the argument `x`, `count` and earlier components, or else
    /// `position`, which is the point's index or row-major number as an `i64`.
    pub point: &'static str,
    /// A part's value, measured against the leads of the whole: a formula of itself, of the part's
    /// leads by their names, and of the whole's as `whole_NAME`. It must also hold for an empty part.
    pub rebase: Option<&'static str>,
}

/// The type in which a reduction computes.
#[derive(Clone, Copy, Debug)]
pub enum Widening {
    /// Its argument's.
    Same,
    /// Integers and `bool` become `i64` or `u64`.
    ToSum,
    /// Integers and `bool` become `f64`.
    ToMean,
}

macro_rules! reductions {
    ($(#[$doc:meta])* $table:ident: $(
        $name:ident($domain:ident, $widening:ident $(, $flag:ident)?) {
            $($component:ident = $merge:ident($point:expr) $(rebased $rebase:expr)?;)+
        } => $finish:literal;
    )*) => {
        $(#[$doc])*
        pub static $table: &[ReductionRow] = &[$(ReductionRow {
            name: stringify!($name),
            domain: Domain::$domain,
            widening: Widening::$widening,
            needs_a_point: matches!(stringify!($($flag)?).as_bytes(), b"needs_a_point"),
            keeps_its_index: matches!(stringify!($($flag)?).as_bytes(), b"keeps_its_index"),
            state: &[$(ComponentRow {
                name: stringify!($component),
                merge: Merge::$merge,
                point: $point,
                rebase: [$(Some($rebase),)? None][0],
            }),+],
            finish: $finish,
        }),*];
    };
}

/// A part's place counts only if the part holds the extreme. If that is NaN, any NaN does.
const PLACE_OF_EXTREME: &str =
    "if extreme == whole_extreme || extreme != extreme { place } else { 9223372036854775807 }";

/// The distance to the rounded mean, and its square. Their own mean makes up for that rounding.
const DRIFT: &str = "x - total / count";
const SQUARE: &str = "(x - total / count) * (x - total / count)";

reductions! {
    /// The reductions that users can call.
    REDUCTIONS:
    sum(Any, ToSum) { total = Sum("x"); } => "total";
    prod(Any, ToSum) { total = Prod("x"); } => "total";
    mean(Any, ToMean) { total = Sum("x"); } => "total / count";
    max(Any, Same, needs_a_point) { extreme = Max("x"); } => "extreme";
    min(Any, Same, needs_a_point) { extreme = Min("x"); } => "extreme";
    // Where all are -inf, the `if` stops the gradient.
    logsumexp(Float, Same) {
        top = Max("x");
        total = Sum("1") rebased "total * exp(gap(top, whole_top))";
    } => "if top == -inf { top } else { ln(total) + top }";
    argmax(Any, Same, needs_a_point) {
        extreme = Max("x");
        place = Min("position") rebased PLACE_OF_EXTREME;
    } => "place";
    argmin(Any, Same, needs_a_point) {
        extreme = Min("x");
        place = Min("position") rebased PLACE_OF_EXTREME;
    } => "place";
    any(Bool, Same) { found = Max("x"); } => "found";
    all(Bool, Same) { holds = Min("x"); } => "holds";
    var(Any, ToMean) {
        total = Sum("detach(x)");
        drift = Sum(DRIFT);
        square = Sum(SQUARE);
    } => "variance(square / count, drift / count)";
    std(Any, ToMean) {
        total = Sum("detach(x)");
        drift = Sum(DRIFT);
        square = Sum(SQUARE);
    } => "flat_root(variance(square / count, drift / count))";
    norm(Float, Same) {
        top = Max("abs(detach(x))");
        total = Sum("(x * square_scale(abs(top))) * (x * square_scale(abs(top)))");
    } => "flat_root(total) / square_scale(abs(top))";
    softmax(Float, Same, keeps_its_index) {
        top = Max("detach(x)");
        total = Sum("exp(x - row_shift(top))");
    } => "exp(x - row_shift(top)) / (if total == 0 { 1 } else { total })";
    // The greatest term is 1, beside which the others would be rounded away.
    log_softmax(Float, Same, keeps_its_index) {
        top = Max("detach(x)");
        ties = Sum("if x == top { 1 } else { 0 }");
        rest = Sum("exp(x - row_shift(top)) - (if x == top { 1 } else { 0 })");
    } => "x - row_shift(top) - ln_1p(at_least(rest + (ties - 1), 0))";
}

/// Welford's update: what a point adds to the squared distances, given the mean that includes it.
const GROWTH: &str =
    "(x - total / count) * (x - total / count) * (count / (if count > 1 { count - 1 } else { 1 }))";

reductions! {
    /// What stands in for a row of several passes in a running reduction. Here a component's formula
    /// sees `count` and the earlier components as they are at its own point.
    RUNNING:
    var(Any, ToMean) { total = Sum("x"); square = Sum(GROWTH); } => "square / count";
    std(Any, ToMean) { total = Sum("x"); square = Sum(GROWTH); } => "flat_root(square / count)";
    norm(Float, Same) {
        top = Max("abs(detach(x))");
        total = Sum("(x * square_scale(abs(detach(x)))) * (x * square_scale(abs(detach(x))))") rebased
            "masked_mul(masked_mul(total, square_scale(abs(whole_top)) / square_scale(abs(top))),
                        square_scale(abs(whole_top)) / square_scale(abs(top)))";
    } => "flat_root(total) / square_scale(abs(top))";
}

impl ReductionRow {
    /// The same reduction, in a form that gives its value after each point.
    pub fn running(&'static self) -> &'static Self {
        RUNNING.iter().find(|row| row.name == self.name).unwrap_or(self)
    }

    /// Whether its result is the place of a point.
    pub fn gives_position(&self) -> bool {
        self.state.iter().any(|component| component.point == "position")
    }

    /// The row with this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        REDUCTIONS.iter().find(|row| row.name == name)
    }
}
