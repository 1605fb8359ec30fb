//! The primitives that are too large or too rare to inline into users' code.

use super::philox;
use crate::cpu::loops::{Cursor, Results, Terms, Track, Unfolded, by_vectors, one_by_one};
use crate::cpu::simd::{BASELINE_HAS_FMA, at_level};
use crate::cpu::{Lane, Loops, Point, ScalarBody, convert, maths};
use crate::{DType, Op};

/// The loops of a body. They are not generic, or each crate that names them would compile them.
macro_rules! precompiled {
    ($body:ty, $mend:expr) => {{
        precompiled!(@ $body, $mend, baseline, Baseline, BASELINE_HAS_FMA);
        precompiled!(@ $body, $mend, avx2, Avx2, true);
        precompiled!(@ $body, $mend, avx512, Avx512, true);
        let is_x86 = cfg!(target_arch = "x86_64");
        Some(Loops(if is_x86 { [baseline, avx2, avx512] } else { [baseline, baseline, baseline] }))
    }};
    (@ $body:ty, $mend:expr, $name:ident, $level:ident, $fma:expr) => {
        at_level!(
            $level,
            #[inline(never)]
            unsafe fn $name(tracks: &[Track], len: usize, rows: usize, terms: Terms) {
                // SAFETY: the caller keeps the contract of `Loop`, and gives a result of its own.
                unsafe {
                    type R = ($body, ());
                    match len < R::LANES {
                        true => one_by_one::<R, Unfolded, { $fma }>(tracks.as_ptr(), len, rows, terms),
                        false => by_vectors::<R, Unfolded, { $fma }>(tracks.as_ptr(), len, rows, terms),
                    }
                    if $mend && $fma {
                        (0..rows).for_each(#[inline(always)] |row| mend::<$body>(tracks, len, row));
                    }
                }
            }
        );
    };
}

/// A function of [`maths`] where there is FMA, and the system's, in `f64`, where there is none.
macro_rules! float_function {
    ($float:ty, $ours:ident, $system:path, $mend:expr, $($place:literal $type:ty),*) => {{
        type F = $float;
        struct Body;

        impl ScalarBody for Body {
            type Out = F;

            #[inline(always)]
            fn at<const FMA: bool>(point: Point<'_>) -> F {
                if FMA {
                    maths::$ours($(point.input::<$type>($place)),*)
                } else {
                    convert::<f64, F>($system($(convert(point.input::<$type>($place))),*))
                }
            }
        }

        precompiled!(Body, $mend)
    }};
}

/// The loops of a primitive that is never inlined, for a result of this dtype; none if it has no
/// such result. Their result may not replace an input. Call it in a constant, so that only the loops that are named get linked.
pub const fn loops(op: Op, dtype: DType) -> Option<Loops> {
    macro_rules! table {
        ($($op:ident: $ours:ident($($place:literal $type:ty),*), $system:path, $mend:expr;)*) => {
            match (op, dtype.compute()) {
                $((Op::$op, DType::F32) => float_function!(f32, $ours, $system, $mend, $($place $type),*),
                (Op::$op, DType::F64) => float_function!(f64, $ours, $system, $mend, $($place $type),*),)*
                (Op::RandomBits, DType::U64) => precompiled!(RandomBits, false),
                _ => None,
            }
        };
    }

    // The last column tells whether ours gives up on rare arguments.
    table! {
        Expm1: expm1(0 F), f64::exp_m1, false;
        Log2: log2(0 F), f64::log2, false;
        Log10: log10(0 F), f64::log10, false;
        Pow: pow(0 F, 1 F), f64::powf, true;
        Powi: powi(0 F, 1 i64), system_powi, true;
        Sin: sin(0 F), f64::sin, true;
        Cos: cos(0 F), f64::cos, true;
        Tan: tan(0 F), f64::tan, true;
        Asin: asin(0 F), f64::asin, false;
        Acos: acos(0 F), f64::acos, false;
        Atan: atan(0 F), f64::atan, false;
        Atan2: atan2(0 F, 1 F), f64::atan2, false;
        Sinh: sinh(0 F), f64::sinh, false;
        Cosh: cosh(0 F), f64::cosh, false;
        Erfc: erfc(0 F), libm::erfc, false;
        Lgamma: lgamma(0 F), libm::lgamma, true;
    }
}

/// Computes each NaN again, with the system's function.
///
/// # Safety
///
/// The loop has run over this row, and has replaced no input.
#[inline(always)]
unsafe fn mend<B: ScalarBody>(tracks: &[Track], len: usize, row: usize) {
    let start = (tracks[0].address + tracks[0].row * row as i64) as *mut B::Out;
    // SAFETY: the row is initialised.
    let out = unsafe { std::slice::from_raw_parts_mut(start, len) };
    // Unlike `any`, which stops early, a fold vectorises.
    if out.iter().fold(false, |found, &value| found | Lane::is_nan(value)) {
        for (index, value) in out.iter_mut().enumerate().filter(|(_, at)| Lane::is_nan(**at)) {
            let cursor =
                Cursor { index: index as i64, ..Cursor::new(tracks[1..].as_ptr(), row, false) };
            // SAFETY: the inputs cover every element of the row.
            *value = B::at::<false>(unsafe { cursor.point() });
        }
    }
}

/// `f64::powi` loses accuracy as `n` grows. An `n` that no `f64` holds is split into two that do.
fn system_powi(x: f64, n: i64) -> f64 {
    let rest = if n.unsigned_abs() > 1 << 53 { n % 2048 } else { 0 };
    x.powf((n - rest) as f64) * x.powf(rest as f64)
}

struct RandomBits;

impl ScalarBody for RandomBits {
    type Out = u64;

    #[inline(always)]
    fn at<const FMA: bool>(point: Point<'_>) -> u64 {
        philox::random_bits(point.input(0), point.input(1))
    }
}
