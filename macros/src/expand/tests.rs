//! The whole pipeline on hostile and on large input: it must neither panic nor hang.

use super::expand;
use crate::emit::Invocation;
use crate::limits;
use crate::syntax::Content;
use crate::testing::{assert_refused, compiled};
use proc_macro2::TokenStream;
use quote::quote;
use std::panic::AssertUnwindSafe;

const VALID: [&str; 14] = [
    "out = a * b / c + { n - 1 } as f32 - self . k",
    "let f = | v , w | v * w + 1.0 ; let t = f ( x , f ( y , x ) ) ; ( t , - t . abs ( ) )",
    "* m = 0.9 * m + g ; p -= rate * m / ( sqrt ( m ) + 1e-8 ) ; mut z = p > m && ! is_nan ( g )",
    "c [ i , j ] = a [ i , k ] * b [ k , j ] ; trace [ ] = c [ i , i ]",
    "let top [ .. ] = max ( | j | x [ .. , j ] ) ; y [ .. , j ] = exp ( x [ .. , j ] - top [ .. ] )",
    "loss [ ] = mean ( | b | logsumexp ( | c | x [ b , c ] ) - x [ b , label [ b ] ] )",
    "u [ i in 1 .. { n - 1 } ] += if i > 1 { u [ i - 1 ] } else { u [ 2 * i + len ( i ) ] }",
    "let mut t [ k in 0 ..= 9 ] = 0.0 ; t [ ids [ i ] ] += w [ i ] ; * t [ 0 ] = prod ( w ) ; argmin ( t )",
    "y [ i in 0 .. 2 ] = sum ( | k in 0 .. 3 , l | x [ { row } , 2 * i + k ] * w [ k , l ] . powi ( 2 ) )",
    "y [ i ] = if m [ i ] { sum ( x [ .. , i , 0 ] ) } else { clamp ( gelu ( v [ i ] ) , lo , 1f32 ) }",
    "pub fn norm < T : Float > ( x : T [ .. , D ] , g : T [ D ] , eps : f32 ) -> T [ .. , D ] { let y [ .. , d ] = x [ .. , d ] * rsqrt ( mean ( | k | x [ .. , k ] ) + eps ) * g [ d ] ; y }",
    "fn f ( x : f32 [ .. ] , n : usize ) -> f32 [ .. ] { let t = x * { n as f32 } ; t } fn g ( x : f32 [ N , 2 ] ) -> ( f32 [ N ] , f32 [ N , 2 ] ) { let y [ i ] = f ( x [ i , 1 ] , 3 ) ; ( y , f ( x , 2 ) ) }",
    "fn step ( p : & mut f32 [ { K } ] , g : f32 [ 3 ] ) { p -= g ; } fn twice ( p : & mut f32 [ 3 ] , q : f32 [ N ] ) -> f32 [ N ] { step ( p , p ) ; let y [ i in 0 .. N ] = q [ N - 1 - i ] ; y }",
    "fn two ( x : f16 [ B , D ] ) -> ( f16 [ D ] , i64 [ ] ) { let s [ d ] = min ( | b | x [ b , d ] ) ; ( s , argmax ( x ) ) } fn one ( x : f16 [ B , D ] , w : f16 [ .. ] ) -> f16 [ .. , D ] { let ( s , at ) = two ( x ) ; s * at as f16 }",
];

const EXTRA: &str = "% == != <= || ^ # ? :: _ 0 -1 255 9223372036854775807 -9223372036854775808 \
                     1e308 true \"s\" bool u8 any all pow min detach safe_div where const r#in";

/// The length of a run; `FUZZ_ROUNDS` sets another.
fn rounds() -> usize {
    std::env::var("FUZZ_ROUNDS").map_or(4000, |rounds| rounds.parse().unwrap())
}

/// Drops the closing brackets that match nothing, and adds those that are missing.
fn balanced(words: &[&str]) -> TokenStream {
    let (mut text, mut open) = (String::new(), Vec::new());
    for &word in words {
        match word {
            "(" => open.push(")"),
            "[" => open.push("]"),
            "{" => open.push("}"),
            ")" | "]" | "}" if open.pop_if(|last| *last == word).is_none() => continue,
            _ => {}
        }
        text.extend([word, " "]);
    }
    text.extend(open.into_iter().rev());
    text.parse().unwrap()
}

/// Whether the tokens compile.
fn run(tokens: TokenStream) -> bool {
    let text = tokens.to_string();
    // The later calls that rustc would make: with one context for all names, and for each function.
    let (contexts, functions) = match crate::syntax::parse(&tokens, &[]) {
        Ok((Content::Functions(all), spans)) => (vec![Some(0); spans.len()], all.len()),
        Ok((Content::Formula(_), spans)) => (vec![Some(0); spans.len()], 0),
        Err(_) => (Vec::new(), 0),
    };
    let first = Invocation { krate: quote!(tensor_fn), ..Invocation::default() };
    let later = (0..functions.max(1)).map(|own| Invocation {
        function: Some(own),
        contexts: contexts.clone(),
        ..first.clone()
    });
    later.chain([first.clone()]).all(|invocation| {
        let expansion = std::panic::catch_unwind(AssertUnwindSafe(|| expand(&invocation, &tokens)));
        let expansion = expansion.unwrap_or_else(|_| panic!("the macro panicked on `{text}`"));
        !expansion.to_string().contains("compile_error")
    })
}

fn vocabulary() -> Vec<&'static str> {
    VALID.iter().chain([&EXTRA]).flat_map(|text| text.split_whitespace()).collect()
}

#[test]
fn random_tokens_never_make_it_panic() {
    let (mut rng, vocabulary) = (fastrand::Rng::with_seed(1), vocabulary());
    let compiled = (0..rounds()).filter(|_| {
        let words: Vec<_> =
            (0..rng.usize(..12)).map(|_| vocabulary[rng.usize(..vocabulary.len())]).collect();
        run(balanced(&words))
    });
    assert!(compiled.count() > 0);
}

#[test]
fn mutated_formulas_never_make_it_panic() {
    VALID.iter().for_each(|text| assert!(run(text.parse().unwrap()), "{text}"));
    let (mut rng, vocabulary) = (fastrand::Rng::with_seed(2), vocabulary());
    let is_word = |word: &str| word.starts_with(char::is_alphanumeric);
    let compiled = (0..rounds()).filter(|_| {
        let mut words: Vec<_> = VALID[rng.usize(..VALID.len())].split_whitespace().collect();
        for _ in 0..rng.usize(1..3) {
            let (at, other) = (rng.usize(..words.len()), rng.usize(..words.len()));
            let new = vocabulary[rng.usize(..vocabulary.len())];
            match rng.u8(..8) {
                0 => words.insert(at, new),
                1 => words[at] = "",
                2 => words.swap(at, other),
                3 => words[at] = new,
                // These mostly still parse, and so reach the later stages.
                _ => {
                    let pool = if rng.bool() { words.clone() } else { vocabulary.clone() };
                    let pool: Vec<_> = pool.into_iter().filter(|word| is_word(word)).collect();
                    if let Some(word) = words[at..].iter_mut().find(|word| is_word(word)) {
                        *word = pool[rng.usize(..pool.len())];
                    }
                }
            }
        }
        run(balanced(&words))
    });
    let compiled = compiled.count();
    assert!(compiled > rounds() / 20, "only {compiled} reached the emitter");
}

/// Half of the 8 MiB that rustc gives a macro at the least.
fn with_the_compilers_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(4 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn nesting_compiles_up_to_its_limit_and_is_refused_past_it() {
    with_the_compilers_stack(|| {
        let forms = [
            ("(", " + 1.0)"),
            ("abs(", ")"),
            ("", ".abs()"),
            ("-", ""),
            ("", " + x"),
            ("if m { x } else { ", " }"),
            ("sum(", ")"),
            ("x[", "]"),
        ];
        for (before, after) in forms {
            let inner = if after == "]" { "0" } else { "x" };
            let nested = |n| format!("{}{inner}{}", before.repeat(n), after.repeat(n));
            assert!(run(nested(limits::NESTING - 2).parse().unwrap()), "{before}{after}");
            assert_refused(&nested(limits::NESTING + 1), "nested more than");
        }
    });
}

#[test]
fn helpers_applied_to_each_other_take_linear_time() {
    let text = format!("let f = |v| v * v + v; {}x{}", "f(".repeat(60), ")".repeat(60));
    assert!(compiled(&text).0.nodes().len() < 1000);
}

#[test]
fn other_limits_are_refused_clearly() {
    with_the_compilers_stack(|| {
        let list = |n: usize, item: &dyn Fn(usize) -> String| (0..n).map(item).collect::<String>();
        let doubling = list(40, &|n| format!("let f{} = |v| f{n}(v) + f{n}(-v);", n + 1));
        assert_refused(&format!("let f0 = |v| v; {doubling} f40(x)"), "operations once inlined");
        let factors = " * x[i]".repeat(12);
        let outputs = list(240, &|n| format!("let t[i] = t[i]{factors}; y{n}[i] = t[i];"));
        assert_refused(&outputs, "with its gradient");
        assert_refused("let f = |g| g(g); f(f)", "nested more than");
        assert_refused(
            &format!("x{}", list(limits::OPERANDS, &|n| format!(" + x{n}"))),
            "operands",
        );
        assert_refused(&"y += x;".repeat(limits::STATEMENTS + 1), "statements");
        assert_refused(&format!("x[{}]", "0,".repeat(limits::RANK + 1)), "at most 32 axes");
        assert_refused(&list(128, &|n| format!("*y[i{n}] = 0;")), "too many indices");
        let calls = list(40, &|n| format!("fn f{}(x: f32[]) -> f32[] {{ f{n}(x) }}", n + 1));
        assert_refused(&format!("fn f0(x: f32[]) -> f32[] {{ x }} {calls}"), "more than 32 deep");
    });
}
