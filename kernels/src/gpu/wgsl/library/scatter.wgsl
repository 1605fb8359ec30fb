// Scatters, with atomics on 32-bit integers alone. A total is a record of four words, whose first,
// its head, is 0 until a value reaches it.
//
// A float sum is an integer of 96 bits, in units that the greatest term sets. So it is the same in
// any order, and loses only what lies 62 bits below that term.

fn clear_W(at: u32, nothing: U64) { store_16_W(2u * at, vec4(0u)); }

fn read_record_W(at: u32) -> vec4<u32> { return load_16_W(2u * at); }

// Gives a record to one of the threads that ask for it, and an empty one to the others.
fn take_record_W(at: u32) -> vec4<u32> { return vec4(atomic_exchange_W(2u * at, 0u), load_16_W(2u * at).yzw); }

// Whoever makes a word overflow passes the carry on.
fn add_to_record_W(at: u32, term: vec3<u32>) {
    var carry = 0u;
    for (var word = 0u; word < 3u; word++) {
        let part = term[word] + carry;
        carry = u32(part < carry);
        if part != 0u { carry = u32(atomic_add_W(2u * at + 1u + word, part) + part < part); }
    }
}

fn raise_W(word: u32, value: u32) {
    if load_W(word) < value { atomic_max_W(word, value); }
}

// The head of a sum that has a term which is not finite. Its next word tells which kinds.
const UNBOUNDED = 4096u;

// for S in F32 F64
// The head is the greatest exponent, plus 1076.
fn survey_sum_S_W(at: u32, value: S) {
    let wide = cast_F64_S(value);
    if !is_zero(wide) { raise_W(2u * at, select(UNBOUNDED, u32(parts(wide).exponent + 1076), is_finite_S(value))); }
}

fn scatter_sum_S_W(at: u32, value: S) {
    let head = load_W(2u * at);
    if !is_finite_S(value) {
        atomic_or_W(2u * at + 1u, select(select(1u, 2u, is_negative_S(value)), 3u, is_nan_S(value)));
    } else if head != UNBOUNDED {
        let own = parts(cast_F64_S(value));
        let digits = down(up(own.digits, 10u), u32(i32(head) - 1075 - own.exponent));
        add_to_record_W(at, negated_128(vec4(digits, 0u, 0u), is_negative_S(value)).xyz);
    }
}

fn float_total(record: vec4<u32>) -> F64 {
    let is_negative = is_negative_F64(record.zw);
    let own = leading_parts(negated_128(vec4(record.yzw, sign_bits(record.zw).x), is_negative), i32(record.x) - 1085);
    let special = select(select(infinity_F64(), neg_F64(infinity_F64()), record.y == 2u), nan_F64(), record.y == 3u);
    return select(rounded_F64(is_negative, own.digits, own.exponent), special, record.x == UNBOUNDED);
}

// for T in F16 BF16 F32 F64
// Adds a total to its target, in `f64`. An element that nothing reached keeps its bits.
fn fold_sum_T_W(at: u32, record: vec4<u32>) {
    if record.x != 0u { write_T_W(at, cast_T_F64(add_F64(cast_F64_T(read_T_W(at, true)), float_total(record)))); }
}

// for T in Bool I8 I16 I32 I64 U8 U16 U32 U64
fn scatter_sum_T_W(at: u32, value: T) {
    raise_W(2u * at, 1u);
    add_to_record_W(at, vec3(cast_U64_T(value), 0u));
}

fn fold_sum_T_W(at: u32, record: vec4<u32>) {
    if record.x != 0u { write_T_W(at, cast_T_U64(add_U64(cast_U64_T(read_T_W(at, true)), record.yz))); }
}

// What turns a rank into one that is greater for a better value.
const FLIP_max = U64(0);
const FLIP_min = MOST_U64;

// for T in Bool I8 I16 I32 I64 U8 U16 U32 U64 F32 F64; M in max min
// NaN beats all.
fn merit_M_T(value: T) -> U64 { return select(rank_T(value) ^ FLIP_M, MOST_U64, is_nan_T(value)); }

fn survey_M_T_W(at: u32, value: T) {
    raise_W(2u * at, 1u);
    raise_W(2u * at + 2u, merit_M_T(value).y);
}

// for T in I64 U64 F64; M in max min
// The survey has found the high word.
fn scatter_M_T_W(at: u32, value: T) {
    let merit = merit_M_T(value);
    if merit.y == load_W(2u * at + 2u) { raise_W(2u * at + 1u, merit.x); }
}

// for T in Bool I8 I16 I32 U8 U16 U32 F32; M in max min
fn scatter_M_T_W(at: u32, value: T) { survey_M_T_W(at, value); }

// for T in Bool I8 I16 I32 I64 U8 U16 U32 U64 F32 F64; M in max min
fn fold_M_T_W(at: u32, record: vec4<u32>) {
    if record.x != 0u { write_T_W(at, M_T(read_T_W(at, true), of_rank_T(record.yz ^ FLIP_M))); }
}

// for T in F16 BF16; M in max min
fn fold_M_T_W(at: u32, record: vec4<u32>) {
    if record.x != 0u { write_T_W(at, M_F32(read_T_W(at, true), of_rank_F32(record.yz ^ FLIP_M))); }
}
