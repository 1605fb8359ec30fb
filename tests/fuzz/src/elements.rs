//! The elements of a trial's operands. Their slopes are the direction in which gradients are checked.

use fastrand::Rng;
use tensor_fn_model::{Array, DType, Program, Real, Role, SIZES, Value};

/// Few distinct values, so that ties and zeros are common.
pub fn tame(
    program: &Program,
    tensor: usize,
    sizes: [usize; SIZES],
    wants_gradients: bool,
    rng: &mut Rng,
) -> Array {
    let spec = &program.tensors[tensor];
    let shape = program.shape(tensor, sizes);
    let is_tracked = wants_gradients && spec.role.is_operand() && rng.usize(..4) > 0;
    let has_stray = rng.usize(..30) == 0;
    let element = |_| match (spec.role, spec.dtype) {
        (Role::Positions(size), _) => {
            Value::Int(rng.i64(0..sizes[size].clamp(1, 250) as i64 + i64::from(has_stray)))
        }
        (_, DType::Bool) => Value::Int(rng.i64(0..2)),
        (_, DType::U8) => Value::Int(rng.i64(0..7)),
        (_, DType::I32 | DType::I64) => Value::Int(rng.i64(-6..7)),
        (_, DType::F16 | DType::BF16 | DType::F32 | DType::F64) => {
            let value = f64::from(rng.i32(-12..13)) / 8.0;
            Value::Float(match is_tracked {
                true => Real::tracked(value, rng.f64() + 0.5),
                false => Real::constant(value),
            })
        }
    };
    Array { values: (0..shape.iter().product()).map(element).collect(), shape }
}

/// Gives the floats all their digits, and each tensor a magnitude from its dtype's whole range.
pub fn make_wild(program: &Program, arrays: &mut [Array], rng: &mut Rng) {
    // Distances need tensors of like magnitude, and products need unlike ones.
    let (are_alike, shared) = (rng.bool(), rng.u64(..));
    for (spec, array) in program.tensors.iter().zip(arrays).filter(|at| at.0.dtype.is_float()) {
        let mut choices = if are_alike { Rng::with_seed(shared) } else { rng.fork() };
        let magnitude = match choices.bool() {
            true => [1.0, 30.0, 255.0, spec.dtype.greatest().powf(0.25)][choices.usize(..4)],
            false => spec.dtype.greatest().powf([-0.8, -0.6, 0.6, 0.8][choices.usize(..4)]),
        };
        let least = [-1.0, 0.0, 0.6][choices.usize(..3)];
        for element in &mut array.values {
            let value = magnitude * (least + (1.0 - least) * rng.f64());
            let slope = element.real().slope * if rng.bool() { magnitude } else { -magnitude };
            let real =
                if slope == 0.0 { Real::constant(value) } else { Real::tracked(value, slope) };
            *element = Value::Float(real).cast(spec.dtype);
        }
    }
}
