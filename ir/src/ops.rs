//! The table of element-wise operations. The checker, autodiff, fusion, every device, the tensor
//! methods and the tests read it, so a new activation is one row.
//!
//! Formulas here are in the macro's own language. Their literals fit any dtype, they may call any
//! row by its name, and in a slope `y` is the operation's result. A slope must keep its digits
//! wherever it is in range, so `1 - y` will not do for a `y` near 1, nor `x * x` for a huge `x`.

/// The dtypes that an operation takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Domain {
    /// Every dtype.
    Any,
    /// Floats and integers.
    Number,
    /// Floats.
    Float,
    /// Integers.
    Integer,
    /// `bool`.
    Bool,
    /// Integers and `bool`.
    Bits,
}

/// How an operation is computed. All but a formula are *primitives*, which each device implements
/// by a function of the operation's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Implementation {
    /// Inside a formula's own loop.
    Inline,
    /// The same, for floats, by a function that asks whether the processor fuses multiply-adds.
    Polynomial,
    /// By a loop that the library has compiled already, as a body of its own with no uniform input.
    Library,
    /// By other operations.
    Formula(&'static str),
}

/// All that is known of an [`Op`].
#[derive(Debug)]
pub struct OpRow {
    /// Its name, then any aliases.
    pub names: &'static [&'static str],
    /// Empty unless users can call it.
    pub doc: &'static str,
    /// Whether tensors have it as a method too. A new one would hide a user's own of that name.
    pub is_method: bool,
    /// The names of its arguments, which have one type but in `select` and `powi`.
    pub parameters: &'static [&'static str],
    /// The dtypes that it takes.
    pub domain: Domain,
    /// Whether its result is a `bool`, and not of its arguments' type.
    pub gives_bool: bool,
    /// How it is computed.
    pub implementation: Implementation,
    /// About how many additions a primitive takes the time of, in vectors.
    pub cost: u32,
    /// The derivative by each parameter. Without a list, a formula is differentiated as written;
    /// with an empty one, no gradient passes.
    pub slopes: Option<&'static [&'static str]>,
}

macro_rules! operations {
    ($(
        $(#[doc = $doc:literal])*
        $(@$no_method:ident)?
        $variant:ident = $($name:ident)|+ ($($parameter:ident),*): $domain:ident $(-> $bool:ident)?,
        $implementation:ident($detail:literal) $(, [$($slope:literal),*])?;
    )*) => {
        /// An element-wise operation.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op {
            $(#[doc = concat!("`", stringify!($($name)|+), "`")] $variant,)*
        }

        impl Op {
            /// Every operation.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// Its row of the table.
            #[inline]
            pub const fn row(self) -> &'static OpRow {
                static ROWS: &[OpRow] = &[$(OpRow {
                    names: &[$(stringify!($name)),+],
                    doc: concat!($($doc, "\n"),*),
                    is_method: stringify!($($no_method)?).is_empty(),
                    parameters: &[$(stringify!($parameter)),*],
                    domain: Domain::$domain,
                    gives_bool: !stringify!($($bool)?).is_empty(),
                    implementation: operations!(@how $implementation $detail).0,
                    cost: operations!(@how $implementation $detail).1,
                    slopes: operations!(@slopes $([$($slope),*])?),
                }),*];
                &ROWS[self as usize]
            }
        }
    };
    (@how Formula $text:literal) => { (Implementation::Formula($text), 0) };
    (@how $primitive:ident $cost:literal) => { (Implementation::$primitive, $cost) };
    (@slopes) => { None };
    (@slopes $slopes:tt) => { Some(&$slopes) };
}

operations! {
    Add = add(a, b): Number, Inline(1), ["1", "1"];
    Sub = sub(a, b): Number, Inline(1), ["1", "-1"];
    Mul = mul(a, b): Number, Inline(1), ["b", "a"];
    Div = div(a, b): Number, Inline(12), ["1 / b", "-(y / b)"];
    Rem = rem(a, b): Number, Inline(100), ["1", "-round((a - y) / b)"];
    Neg = neg(x): Number, Inline(1), ["-1"];
    Eq = eq(a, b): Any -> bool, Inline(1), [];
    Ne = ne(a, b): Any -> bool, Inline(1), [];
    Lt = lt(a, b): Any -> bool, Inline(1), [];
    Le = le(a, b): Any -> bool, Inline(1), [];
    Gt = gt(a, b): Any -> bool, Inline(1), [];
    Ge = ge(a, b): Any -> bool, Inline(1), [];
    And = both(a, b): Bool -> bool, Inline(1), [];
    Or = either(a, b): Bool -> bool, Inline(1), [];
    Not = negate(x): Bool -> bool, Inline(1), [];
    BitAnd = bit_and(a, b): Bits, Inline(1), [];
    BitOr = bit_or(a, b): Bits, Inline(1), [];
    BitXor = bit_xor(a, b): Bits, Inline(1), [];
    BitNot = bit_not(x): Bits, Inline(1), [];
    // The checker brings `n` into `0..=64`.
    Shl = shift_left(x, n): Integer, Inline(1), [];
    Shr = shift_right(x, n): Integer, Inline(1), [];
    // Autodiff has rules of its own for `select` and `powi`, whose arguments differ in type.
    Select = select(condition, a, b): Any, Inline(1);
    // `a * b`, but 0 wherever `a` is, even if `b` is infinite or NaN.
    MaskedMul = masked_mul(a, b): Number, Inline(2), ["b", "a"];
    // `a - b`, but 0 between equal infinities.
    Gap = gap(a, b): Float, Formula("if a == b { 0 } else { a - b }"), ["1", "-1"];
    // The standard normal distribution function.
    NormalCdf = normal_cdf(x): Float, Polynomial(40), ["exp(-0.5 * (x * x)) * 0.3989422804014327"];
    // `normal_cdf(x)` plus `x` times the density. Far below 0, that needs digits which `normal_cdf` lacks.
    GeluSlope = gelu_slope(x): Float, Polynomial(60),
        ["masked_mul(exp(-0.5 * (x * x)) * 0.3989422804014327, 2 - x * x)"];
    // `1 - tanh(x)^2`, with no cancellation.
    TanhSlope = tanh_slope(x): Float, Polynomial(40), ["-2 * tanh(x) * y"];
    // The slope of `pow` by `x`. With a `step` of 0 it divides by `x`, in place of lowering the exponent.
    PowSlope = pow_slope(x, exponent, step): Float,
        Formula("exponent * pow(x, exponent - step) / (if step == 0 { x } else { 1 })");
    // `a / (a * a + b * b)`, given the greater magnitude; 0 at the origin and at infinity.
    AngleSlope = angle_slope(a, b, scale): Float, Formula(
        "if scale == 0 || 1 / scale == 0 { 0 }
         else { a / scale / ((a / scale) * (a / scale) + (b / scale) * (b / scale)) / scale }"
    );
    // `hypot` of two magnitudes, in falling order.
    Diagonal = diagonal(long, short): Float,
        Formula("long * sqrt(1 + safe_div(short, long) * safe_div(short, long))");
    // One step of Newton's method towards the cube root of `x`. Dividing first keeps it in range.
    CubeStep = cube_step(guess, x): Float, Formula("guess - fma(guess, guess, -(x / guess)) / (3 * guess)");
    // The slope of `lgamma`: reflected to above 0, and then moved up by 10, where a series holds.
    Digamma = digamma(x): Float, Formula(
        "digamma_above(if x < 0 { 1 - x } else { x })
         - (if x < 0 { 3.141592653589793 * cot(3.141592653589793 * (x - round(x))) } else { 0 })"
    );
    Cot = cot(x): Float, Formula("1 / tan(x)"), ["-(1 + y * y)"];
    DigammaAbove = digamma_above(x): Float, Formula(
        "digamma_far(x + 10, recip((x + 10) * (x + 10))) - (1 / (x + 9) + 1 / (x + 8) + 1 / (x + 7)
         + 1 / (x + 6) + 1 / (x + 5) + 1 / (x + 4) + 1 / (x + 3) + 1 / (x + 2) + 1 / (x + 1) + 1 / x)"
    );
    DigammaFar = digamma_far(x, w): Float, Formula(
        "ln(x) - 0.5 / x - w * (1 / 12 - w * (1 / 120 - w * (1 / 252 - w * (1 / 240
         - w * (1 / 132 - w * (691 / 32760 - w / 12))))))"
    );
    // `sqrt`, with slope 0 at 0.
    FlatRoot = flat_root(x): Float, Formula("if x == 0 { 0 } else { sqrt(x) }");
    // The variance, from the mean square and the mean of the distances to any point near the mean.
    Variance = variance(square, drift): Float, Formula("at_least(square - drift * drift, 0)");
    // A factor under which numbers up to `top` can be squared and summed, in any dtype.
    SquareScale = square_scale(top): Float, Formula(
        "if (top > 1e12 || top < 1e-12) && top != 0 && top != inf { rsqrt(top) * sqrt(rsqrt(top)) } else { 1 }"
    );
    // What `softmax` takes from a row whose maximum is `top`.
    RowShift = row_shift(top): Float, Formula("if top == -inf { 0 } else { top }");
    // `value`, with the derivatives of `twin`, which is equal but for rounding and is never computed.
    WithSlopeOf = with_slope_of(value, twin): Any, Formula("value"), ["0", "1"];
    // Whether `a` comes before `b` in a rising sort.
    Precedes = precedes(a, b): Any -> bool, Formula("a < b || (b != b && a == a)"), [];
    // 64 random bits from a `u64` key and a `u64` counter.
    RandomBits = random_bits | __random_bits(key, counter): Integer, Library(100), [];

    /// The absolute value.
    Abs = abs(x): Number, Inline(1), ["sign(x)"];
    /// -1, 0 or 1, by the sign.
    Sign = sign(x): Number, Inline(2), ["0"];
    /// The square root, correctly rounded.
    Sqrt = sqrt(x): Float, Inline(12), ["0.5 / y"];
    /// `1 / sqrt(x)`.
    Rsqrt = rsqrt(x): Float, Formula("1 / sqrt(x)"), ["-0.5 * y / x"];
    /// `1 / x`.
    Recip = recip(x): Float, Formula("1 / x"), ["-(y * y)"];
    /// e to the power `x`.
    Exp = exp(x): Float, Polynomial(32), ["y"];
    /// 2 to the power `x`.
    Exp2 = exp2(x): Float, Polynomial(32), ["y * 0.6931471805599453"];
    /// `exp(x) - 1`, accurate near 0.
    Expm1 = expm1(x): Float, Library(40), ["exp(x)"];
    /// The natural logarithm.
    Ln = ln | log(x): Float, Polynomial(32), ["1 / x"];
    /// The logarithm to base 2.
    Log2 = log2(x): Float, Library(40), ["1.4426950408889634 / x"];
    /// The logarithm to base 10.
    Log10 = log10(x): Float, Library(40), ["0.4342944819032518 / x"];
    /// `ln(1 + x)`, accurate near 0.
    Ln1p = ln_1p | log1p(x): Float, Polynomial(40), ["1 / (1 + x)"];
    /// `x` to the power `exponent`.
    Pow = pow(x, exponent): Float, Library(100), [
        // Subtracting 1 would round a small or a huge exponent.
        "if exponent == 0 { 0 } else {
            pow_slope(x, exponent, if (exponent < 0.5 || exponent - (exponent - 1) != 1)
                && x != 0 && is_finite(x) { 0 } else { 1 })
         }",
        "if x == 0 && exponent >= 0 { 0 } else { masked_mul(y, ln(x)) }"
    ];
    /// `pow`, by Rust's name.
    @no_method Powf = powf(x, exponent): Float, Formula("pow(x, exponent)");
    /// The cube root.
    @no_method Cbrt = cbrt(x): Float, Formula(
        "if x == 0 || !is_finite(x) { x } else { copysign(cube_step(exp(ln(abs(x)) / 3), abs(x)), x) }"
    ), ["1 / (3 * (y * y))"];
    /// `sqrt(a * a + b * b)`, free of early overflow, with slope 0 at the origin.
    @no_method Hypot = hypot(a, b): Float, Formula(
        "if abs(a) == inf || abs(b) == inf { inf } else { diagonal(max(abs(a), abs(b)), min(abs(a), abs(b))) }"
    ), ["safe_div(a, y)", "safe_div(b, y)"];
    /// `x` to the integer power `n`.
    Powi = powi(x, n): Float, Library(100);
    /// The sine, of radians.
    Sin = sin(x): Float, Library(80), ["cos(x)"];
    /// The cosine, of radians.
    Cos = cos(x): Float, Library(80), ["-sin(x)"];
    /// The tangent, of radians.
    Tan = tan(x): Float, Library(80), ["1 + y * y"];
    /// The inverse sine, in radians.
    Asin = asin(x): Float, Library(80), ["1 / sqrt((1 - x) * (1 + x))"];
    /// The inverse cosine, in radians.
    Acos = acos(x): Float, Library(80), ["-(1 / sqrt((1 - x) * (1 + x)))"];
    /// The inverse tangent, in radians.
    Atan = atan(x): Float, Library(80), ["if abs(x) < 1e10 { 1 / (1 + x * x) } else { 1 / x / x }"];
    /// The angle of the point `(run, rise)`, in radians.
    Atan2 = atan2(rise, run): Float, Library(80), [
        "angle_slope(run, rise, max(abs(rise), abs(run)))",
        "-angle_slope(rise, run, max(abs(rise), abs(run)))"
    ];
    /// The hyperbolic sine.
    Sinh = sinh(x): Float, Library(100), ["cosh(x)"];
    /// The hyperbolic cosine.
    Cosh = cosh(x): Float, Library(100), ["sinh(x)"];
    /// The hyperbolic tangent.
    Tanh = tanh(x): Float, Polynomial(40), ["tanh_slope(x)"];
    /// The error function.
    Erf = erf(x): Float, Polynomial(40), ["exp(-(x * x)) * 1.1283791670955126"];
    /// `1 - erf(x)`, accurate where that is near 0.
    @no_method Erfc = erfc(x): Float, Library(100), ["exp(-(x * x)) * -1.1283791670955126"];
    /// The logarithm of the gamma function's magnitude.
    @no_method Lgamma = lgamma(x): Float, Library(200), ["digamma(x)"];
    /// `x` with the sign of `source`.
    @no_method Copysign = copysign(x, source): Float, Inline(1), ["sign(x) * sign(y)", "0"];
    /// The remainder that is never negative.
    @no_method RemEuclid = rem_euclid(a, b): Number, Formula("if a % b < 0 { a % b + abs(b) } else { a % b }");
    /// The quotient that goes with `rem_euclid`.
    @no_method DivEuclid = div_euclid(a, b): Number,
        Formula("trunc(a / b) - (if a % b < 0 { sign(b) } else { 0 })"), ["0", "0"];
    /// The nearest integer at or below `x`.
    Floor = floor(x): Number, Inline(1), ["0"];
    /// The nearest integer at or above `x`.
    Ceil = ceil(x): Number, Inline(1), ["0"];
    /// The nearest integer; ties go to even.
    Round = round(x): Number, Inline(1), ["0"];
    /// The nearest integer towards 0.
    Trunc = trunc(x): Number, Inline(1), ["0"];
    /// The lesser of the two, or NaN if either is.
    Min = min(a, b): Any, Inline(2), [
        "if a > b { 0 } else if a == b { 0.5 } else { 1 }",
        "if a < b { 0 } else if a == b { 0.5 } else { 1 }"
    ];
    /// The greater of the two, or NaN if either is.
    Max = max(a, b): Any, Inline(2), [
        "if a < b { 0 } else if a == b { 0.5 } else { 1 }",
        "if a > b { 0 } else if a == b { 0.5 } else { 1 }"
    ];
    /// `min(max(x, low), high)`, with slope 1 at the bounds.
    Clamp = clamp(x, low, high): Any, Formula("at_most(at_least(x, low), high)");
    AtLeast = at_least(x, low): Any, Formula("if x < low || low != low { low } else { x }");
    AtMost = at_most(x, high): Any, Formula("if x > high || high != high { high } else { x }");
    /// `x * factor + addend`, rounded once.
    Fma = fma(x, factor, addend): Number, Inline(1), ["factor", "x", "1"];
    /// `x / divisor`, but 0 where the divisor is 0.
    SafeDiv = safe_div(x, divisor): Number, Formula("if divisor == 0 { 0 } else { x / divisor }");
    /// Whether `x` is NaN.
    IsNan = is_nan(x): Any -> bool, Inline(1), [];
    /// Whether `x` is neither infinite nor NaN.
    IsFinite = is_finite(x): Any -> bool, Inline(1), [];
    /// The same value, through which no gradient passes.
    Detach = detach(x): Any, Formula("x"), [];

    /// `max(x, 0)`, with slope 0 at 0.
    Relu = relu(x): Number, Formula("if x <= 0 { 0 } else { x }");
    /// `x` above 0, else `slope * x`.
    LeakyRelu = leaky_relu(x, slope): Float, Formula("if x <= 0 { masked_mul(slope, x) } else { x }");
    /// `x` above 0, else `alpha * expm1(x)`.
    Elu = elu(x, alpha): Float, Formula("if x > 0 { x } else { alpha * expm1(x) }");
    /// `elu` with the constants that make a network normalise itself.
    Selu = selu(x): Float, Formula("1.0507009873554805 * elu(x, 1.6732632423543772)");
    /// `x` times the standard normal distribution function of `x`.
    Gelu = gelu(x): Float, Formula("masked_mul(normal_cdf(x), x)"), ["gelu_slope(x)"];
    /// The approximation of `gelu` by `tanh`.
    GeluTanh = gelu_tanh(x): Float, Formula("masked_mul(gelu_gate(x), x)"), [
        "gelu_gate(x) + masked_mul(gelu_gate(x) * (1 - gelu_gate(x)),
                              x * (1.5957691216057308 + 0.21406444881780073 * (x * x)))"
    ];
    // `(1 + tanh(u)) / 2` is `sigmoid(2 * u)`, which does not cancel.
    GeluGate = gelu_gate(x): Float,
        Formula("sigmoid(x * (1.5957691216057308 + 0.07135481627260025 * (x * x)))");
    /// `1 / (1 + exp(-x))`.
    Sigmoid = sigmoid(x): Float, Polynomial(32), ["0.25 * tanh_slope(0.5 * x)"];
    /// `x * sigmoid(x)`.
    Silu = silu(x): Float, Formula("masked_mul(sigmoid(x), x)"),
        ["sigmoid(x) + masked_mul(sigmoid(x) * (1 - sigmoid(x)), x)"];
    /// `ln(1 + exp(x))`, free of overflow.
    Softplus = softplus(x): Float, Formula("relu(x) + ln_1p(exp(-abs(x)))"), ["sigmoid(x)"];
}

impl Op {
    /// Its name in formulas and, for a primitive, that of each device's function.
    pub fn name(self) -> &'static str {
        self.row().names[0]
    }

    /// The row with this name, whether or not users can call it.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|op| op.row().names.contains(&name))
    }

    /// The operation that users, or the library's own formulas, call by this name.
    pub fn callable(name: &str) -> Option<Self> {
        Self::named(name).filter(|op| op.is_public() || name.starts_with("__"))
    }

    /// Whether it costs as much as `exp`, and is therefore worth computing only once.
    pub fn is_costly(self) -> bool {
        self.row().cost >= Self::Exp.row().cost
    }

    /// Whether a gradient passes through it.
    pub fn has_slopes(self) -> bool {
        self.row().slopes.is_none_or(|slopes| !slopes.is_empty())
    }

    /// Whether users can call it.
    pub fn is_public(self) -> bool {
        !self.row().doc.is_empty()
    }

    /// Whether its result is one of its arguments, so that the other must get a gradient of exactly 0.
    pub fn picks(self) -> bool {
        matches!(self, Self::Min | Self::Max)
    }
}
