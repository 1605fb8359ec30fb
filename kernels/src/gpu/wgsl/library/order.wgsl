// Ranks and sorts.

// for T in F32 F64
// An integer that rises with the value, in the high word if that is enough.
fn rank_T(x: T) -> U64 {
    let bits = up(to_bits_T(x), 64u - BITS_T);
    return bits ^ (sign_bits(bits) | LEAST_I64);
}

fn of_rank_T(rank: U64) -> T { return from_bits_T(down(rank ^ (~sign_bits(rank) | LEAST_I64), 64u - BITS_T)); }

// In a sort, NaN is the greatest, and the two zeros are equal.
fn sort_key_T(x: T) -> U64 {
    let is_nothing = all(to_bits_T(abs_T(x)) == U64(0));
    return select(rank_T(select_T(is_nothing, T(0), x)), MOST_U64, is_nan_T(x));
}

// for T in Bool I8 I16 I32 I64 U8 U16 U32 U64
fn rank_T(x: T) -> U64 { return up(to_bits_T(x) ^ to_bits_T(LEAST_T), 64u - BITS_T); }
fn of_rank_T(rank: U64) -> T { return from_bits_T(down(rank, 64u - BITS_T) ^ to_bits_T(LEAST_T)); }
fn sort_key_T(x: T) -> U64 { return rank_T(x); }

// for T in Bool I8 I16 I32 I64 U8 U16 U32 U64 F32 F64; M in rising falling
// The order of a stable sort. An entry is a value's bits, and then its position.
fn is_before_M_T(a: vec4<u32>, b: vec4<u32>) -> bool {
    let first = sort_key_T(from_bits_T(a.xy));
    let second = sort_key_T(from_bits_T(b.xy));
    return select(lt_U64(first, second) != IS_M, a.z < b.z, all(first == second));
}

// Sorts a value into a run that has been offered `count` others, and has room for `room`.
fn insert_M_T_W(place: u32, value: T, position: u32, count: u32, room: u32) {
    let entry = vec4(to_bits_T(value), position, 0u);
    var at = min(count, room);
    for (; at > 0u; at--) {
        let earlier = load_16_W(word_T(place) + 4u * (at - 1u));
        if !is_before_M_T(entry, earlier) { break; }
        if at < room { store_16_W(word_T(place) + 4u * at, earlier); }
    }
    if at < room { store_16_W(word_T(place) + 4u * at, entry); }
}

// Moves the entry `at` from the runs in `V` to its place in those of twice the span in `W`. Each run
// covers `span` of a row's `len` values, and holds the first `kept` of those.
fn merge_runs_M_T_V_W(at: u32, source: u32, to: u32, len: u32, span: u32, kept: u32) {
    let runs = (len - 1u) / span + 1u;
    let room = min(kept, span);
    let row = at / room / runs;
    let run = at / room % runs;
    if at % room >= min(room, len - run * span) { return; }
    let entry = load_16_V(4u * (source + at));
    let other = source + (row * runs + (run ^ 1u)) * room;
    var low = 0u;
    var high = select(min(room, len - (run ^ 1u) * span), 0u, (run ^ 1u) >= runs);
    while low < high {
        let middle = (low + high) / 2u;
        if is_before_M_T(load_16_V(4u * (other + middle)), entry) { low = middle + 1u; } else { high = middle; }
    }
    let merged = row * ((runs + 1u) / 2u) + run / 2u;
    if at % room + low < kept { store_16_W(4u * (to + merged * min(kept, 2u * span) + at % room + low), entry); }
}

const IS_rising = false;
const IS_falling = true;
