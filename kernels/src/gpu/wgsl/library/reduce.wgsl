// Teams, and totals that stay accurate.

// This thread's number within its block.
var<private> thread: u32;

// A value for each thread of the block. All merges share it.
var<workgroup> exchange: array<U64, blockDim.x>;

// The threads of a block that share a row. Their number and the distance between them are powers
// of two. All threads of the block must merge and wait together.
struct Team { size: u32, spacing: u32, member: u32, slot: u32, slots: u32 }

fn new_Team(size_bits: u32, spacing_bits: u32) -> Team {
    let size = 1u << size_bits;
    let spacing = 1u << spacing_bits;
    let slot = ((thread >> (size_bits + spacing_bits)) << spacing_bits) | (thread & (spacing - 1u));
    return Team(size, spacing, (thread >> spacing_bits) & (size - 1u), slot, blockDim.x >> size_bits);
}

fn wait_for(team: Team) {
    if team.size > 1u { storageBarrier(); }
}

// for T in Bool I8 I16 I32 I64 U8 U16 U32 U64 F32 F64; M in add mul max min
// Gives every member all members' values, joined in a fixed order: 16 by 16, as barriers cost more
// than additions.
fn merge_M_T(team: Team, value: T) -> T {
    if team.size == 1u { return value; }
    var merged = value;
    exchange[thread] = to_bits_T(value);
    workgroupBarrier();
    for (var apart = 1u; apart < team.size; apart *= 16u) {
        if (team.member & (16u * apart - 1u)) == 0u {
            for (var other = apart; other < min(16u * apart, team.size); other += apart) {
                merged = M_T(merged, from_bits_T(exchange[thread + other * team.spacing]));
            }
            exchange[thread] = to_bits_T(merged);
        }
        workgroupBarrier();
    }
    merged = from_bits_T(exchange[thread - team.member * team.spacing]);
    workgroupBarrier();
    return merged;
}

// for T in Bool I8 I16 I32 I64 U8 U16 U32 U64 F32 F64
// A reduction's value over the runs so far. A float sum adds them with Kahan's compensation, so that
// its error does not grow with its length.
struct Total_T { value: T, excess: T }

fn update_add_T(total: Total_T, run: T) -> Total_T {
    let term = sub_T(run, total.excess);
    let next = add_T(total.value, term);
    let excess = sub_T(sub_T(next, total.value), term);
    // An infinite sum must not turn into NaN.
    return Total_T(next, select_T(is_finite_T(excess), excess, T(0)));
}

fn update_set_T(total: Total_T, next: T) -> Total_T {
    return Total_T(next, select_T(eq_T(next, total.value), total.excess, T(0)));
}
