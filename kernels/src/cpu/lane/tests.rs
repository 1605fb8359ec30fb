use super::{Lane, Stored, convert};
use crate::cpu::library::random_bits;
use half::{bf16, f16};

/// Checks the conversions of a half whose infinity has these bits, given the `half` crate's.
fn check_half<H: Stored<Compute = f32>>(
    from_bits: fn(u16) -> H,
    value: fn(H) -> f64,
    infinity: u16,
) {
    let same = |a: f64, b: f64| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
    for bits in 0..=u16::MAX {
        let half = from_bits(bits);
        assert!(same(H::to_lane(half).into(), value(half)), "widening {bits:#x}");
        assert!(same(value(H::from_lane(H::to_lane(half))), value(half)), "narrowing {bits:#x}");
    }

    // At each tie, and as near to it as each source type gets.
    for bits in (0..infinity).chain(0x8000..0x8000 | infinity) {
        let [inner, outer] = [bits, bits + 1].map(|bits| value(from_bits(bits)));
        let gap =
            if outer.is_finite() { outer - inner } else { inner - value(from_bits(bits - 1)) };
        let tie = inner + gap / 2.0;
        let expected = [inner, if bits % 2 == 0 { inner } else { outer }, outer];
        let check = |rounded: [H; 3]| {
            assert_eq!(rounded.map(|h| value(h).to_bits()), expected.map(f64::to_bits), "at {tie}");
        };
        let steps = [-1, 0, 1];
        check(steps.map(|step| {
            H::from_lane(f32::from_bits((tie as f32).to_bits().wrapping_add_signed(step)))
        }));
        check(steps.map(|step| {
            H::cast_from_lane(f64::from_bits(tie.to_bits().wrapping_add_signed(step.into())))
        }));
        if gap.abs() >= 2.0 && tie.abs() < i64::MAX as f64 {
            check(
                steps.map(|step| {
                    H::cast_from_lane(tie as i64 + i64::from(step) * tie.signum() as i64)
                }),
            );
        }
        if gap >= 2.0 && tie < u64::MAX as f64 {
            check(
                steps.map(|step| H::cast_from_lane((tie as u64).wrapping_add_signed(step.into()))),
            );
        }
    }

    assert!(value(H::from_lane(f32::from_bits(0x7f80_0001))).is_nan());
    assert!(value(H::cast_from_lane(f64::NAN)).is_nan());
    assert_eq!(value(H::cast_from_lane(f64::MAX)), f64::INFINITY);
    assert_eq!(value(H::cast_from_lane(f64::MIN_POSITIVE)), 0.0);
}

#[test]
fn every_half_widens_exactly_and_rounds_once() {
    check_half(f16::from_bits, f16::to_f64, 0x7c00);
    check_half(bf16::from_bits, bf16::to_f64, 0x7f80);
}

#[test]
fn conversions_are_those_of_rust() {
    macro_rules! check {
        ($x:expr) => { check!($x => i8 i16 i32 i64 u8 u16 u32 u64 f32 f64) };
        ($x:expr => $($to:ty)*) => {{
            let x = $x;
            $(assert!(
                convert::<_, $to>(x) == x as $to || Lane::is_nan(x as $to),
                "{x:?} as {}", stringify!($to)
            );)*
        }};
    }
    let edges = (0..=65).map(|power| 2f64.powi(power)).chain([0.0, f64::INFINITY, f64::NAN]);
    for edge in edges.flat_map(|x| [x, -x, x - 1.0, 0.5 - x, -1.0 - x]) {
        let single = edge as f32;
        [edge.next_down(), edge, edge.next_up()].into_iter().for_each(|x| check!(x));
        [single.next_down(), single, single.next_up()].into_iter().for_each(|x| check!(x));
    }
    for bits in (0..2000).map(|counter| random_bits(0, counter)) {
        check!(bits);
        check!(bits as i64);
        check!(bits as u32);
        check!(bits as i32);
        check!(bits as i8);
    }
}
