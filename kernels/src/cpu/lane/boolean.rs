//! `bool` computes as 0 and 1, and any result but 0 is `true`.

use super::{Lane, primitives};

impl Lane for bool {
    primitives! {
        from_f32(x: f32) = x != 0.0;
        from_f64(x: f64) = x != 0.0;
        from_i64(x: i64) = x != 0;
        from_u64(x: u64) = x != 0;
        round_to_odd(x) -> f32 = f32::from(x);
        add(a, b) = a | b;
        sub(a, b) = a ^ b;
        mul(a, b) = a & b;
        div(a, b) = a & b;
        rem(_a, _b) = false;
        neg(x) = x;
        abs(x) = x;
        sign(x) = x;
        min(a, b) = a & b;
        max(a, b) = a | b;
    }

    #[inline(always)]
    fn convert<To: Lane>(x: Self) -> To {
        To::from_u64(x as u64)
    }
}
