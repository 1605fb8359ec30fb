// Loads and stores. A pointer is the number of an element in a window `W` of words.

// for T in I64 U64 F64
fn word_T(at: u32) -> u32 { return 2u * at; }

fn read_T_W(at: u32, live: bool) -> T {
    if !live { return T(0); }
    return T(load_W(2u * at), load_W(2u * at + 1u));
}

fn write_T_W(at: u32, value: T) {
    store_W(2u * at, value.x);
    store_W(2u * at + 1u, value.y);
}

fn unpack_T(words: vec4<u32>, at: u32) -> T { return select(words.xy, words.zw, at == 1u); }

fn pack_T(words: vec4<u32>, at: u32, value: T, live: bool) -> vec4<u32> {
    return select(words, vec4(value, value), vec4(live) & (vec4(at) == vec4(0u, 0u, 1u, 1u)));
}

// for T in I32 U32 F32
fn write_T_W(at: u32, value: T) { store_W(at, to_bits_T(value).x); }

// for T in Bool I8 U8 I16 U16 F16 BF16
// Other threads may be writing the rest of the word.
fn write_T_W(at: u32, value: T) {
    let change = ((load_W(word_T(at)) >> shift_T(at)) ^ to_bits_T(value).x) & MASK_T;
    atomic_xor_W(word_T(at), change << shift_T(at));
}

// for T in Bool I8 U8 I16 U16 F16 BF16 I32 U32 F32
fn word_T(at: u32) -> u32 { return at / (32u / BITS_T); }
fn shift_T(at: u32) -> u32 { return at * BITS_T % 32u; }

fn read_T_W(at: u32, live: bool) -> T {
    if !live { return T(0); }
    return from_bits_T(U64(load_W(word_T(at)) >> shift_T(at), 0u));
}

fn unpack_T(words: vec4<u32>, at: u32) -> T { return from_bits_T(U64(words[word_T(at)] >> shift_T(at), 0u)); }

fn pack_T(words: vec4<u32>, at: u32, value: T, live: bool) -> vec4<u32> {
    let merged = (words & vec4(~(MASK_T << shift_T(at)))) | vec4(to_bits_T(value).x << shift_T(at));
    return select(words, merged, vec4(live) & (vec4(word_T(at)) == vec4(0u, 1u, 2u, 3u)));
}

// for N in 4 8 16
// A pack of so many bytes.
fn read_pack_N_W(word: u32, live: bool) -> vec4<u32> {
    if !live { return vec4(0u); }
    return load_N_W(word);
}

fn load_4_W(word: u32) -> vec4<u32> { return vec4(load_W(word), 0u, 0u, 0u); }
fn load_8_W(word: u32) -> vec4<u32> { return vec4(load_W(word), load_W(word + 1u), 0u, 0u); }
fn store_4_W(word: u32, words: vec4<u32>) { store_W(word, words.x); }
fn store_8_W(word: u32, words: vec4<u32>) { write_U64_W(word / 2u, words.xy); }
