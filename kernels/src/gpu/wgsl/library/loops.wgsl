// Coordinates, positions, and the parts of an axis that loops go through.

// WGSL calls this the workgroup's size. It is `BLOCK` in `code.rs`.
const blockDim = vec3(256u, 1u, 1u);

// Takes the last digit off a number, with a multiplication in place of the division.
fn peel(number: ptr<function, u32>, base: u32, multiplier: u32, shift: u32) -> u32 {
    let rest = (long_product(*number, multiplier).y + *number) >> shift;
    let digit = *number - rest * base;
    *number = rest;
    return digit;
}

// Adds a carry to a digit, and leaves the carry for the next.
fn advance(digit: u32, base: u32, carry: ptr<function, bool>) -> u32 {
    let next = digit + u32(*carry);
    *carry = next == base;
    return select(next, 0u, *carry);
}

// A position in 192 bits, which no sum of products of 64-bit integers can overflow.
struct Exact { low: vec4<u32>, top: i32 }

fn new_Exact(start: I64) -> Exact { return Exact(vec4(start, sign_bits(start)), i32(sign_bits(start).x)); }

fn saturated(sum: Exact) -> I64 {
    let fill = sign_bits(sum.low.xy);
    return select(select(MOST_I64, LEAST_I64, sum.top < 0), sum.low.xy, all(sum.low.zw == fill) & (sum.top == i32(fill.x)));
}

// for T in Bool I8 I16 I32 I64 U8 U16 U32 U64
fn plus_T(sum: Exact, value: T, factor: I64) -> Exact {
    let bits = cast_U64_T(value);
    let magnitude = longer_product(select(bits, neg_U64(bits), lt_T(value, T(0))), abs_I64(factor));
    let is_negative = (lt_T(value, T(0)) != lt_I64(factor, I64(0))) & any(magnitude != vec4(0u));
    let low = add_128(sum.low, negated_128(magnitude, is_negative));
    let carries = select(lt_U64(low.zw, sum.low.zw), lt_U64(low.xy, sum.low.xy), all(low.zw == sum.low.zw));
    return Exact(low, sum.top + i32(carries) - i32(is_negative));
}

// The positions along an axis at which an index runs from `low` up to `high`: the first, and their
// number. It has the value `first` at position 0.
fn positions_between(size: I64, is_falling: bool, first: I64, low: I64, high: I64) -> vec4<u32> {
    let least = select(first, sub_I64(add_I64(first, I64(1)), size), is_falling);
    let most = add_I64(least, size);
    let start = min_I64(max_I64(low, least), most);
    let end = min_I64(max_I64(high, start), most);
    return vec4(select(sub_I64(start, least), sub_I64(most, end), is_falling), sub_I64(end, start));
}

// The positions along an axis that some points need. It starts empty.
struct Span { size: u32, start: u32, end: u32 }

fn new_Span(size: u32) -> Span { return Span(size, size, 0u); }

fn update_include_I64(span: Span, is_falling: bool, first: I64, low: I64, high: I64) -> Span {
    let own = positions_between(I64(span.size, 0u), is_falling, first, low, high);
    if own.z == 0u { return span; }
    return Span(span.size, min(span.start, own.x), max(span.end, own.x + own.z));
}

// The same for one point, along an axis too long for an index. A loop counts up to `len` from
// `start`, which then moves on while any are `left`.
struct FarSpan { start: I64, len: u32, left: U64 }

fn far_span_of(start: I64, count: U64) -> FarSpan {
    let len = min_U64(count, U64(1073741824));
    return FarSpan(start, len.x, sub_U64(count, len));
}

fn new_FarSpan(size: I64, is_falling: bool, first: I64, low: I64, high: I64, live: bool) -> FarSpan {
    let own = positions_between(size, is_falling, first, low, high);
    return far_span_of(own.xy, select(U64(0), own.zw, live));
}

fn count_on(counter: ptr<function, u32>, stride: u32, span: ptr<function, FarSpan>) {
    *counter += stride;
    if *counter >= (*span).len {
        *span = far_span_of(add_I64((*span).start, I64((*span).len, 0u)), (*span).left);
        *counter = 0u;
    }
}

// A driver that has ended a loop early ends all later ones of the thread after their first round.
fn report_overrun_W() {
    var rounds = 0u;
    while rounds < 3u + zero { rounds++; }
    if rounds < 3u { atomic_or_W(0u, 1u); }
}
