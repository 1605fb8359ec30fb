//! Looks for cliffs: shapes, layouts and dtypes that are much slower than the plain case.
//!
//! A case's ratio is its time for each byte of its operands and result, over that of the same
//! operation and dtype on long contiguous rows. With no arguments, this prints the worst ratio of
//! each family as a Markdown table. With some, it prints each case whose name holds them all.

mod families;
mod spellings;
mod sweep;

use sweep::{Row, Sweep};
use tensor_fn::prelude::*;

/// The greatest ratio that does not count as a cliff.
const CLIFF: f64 = 3.0;

fn main() {
    let filter: Vec<String> = std::env::args().skip(1).collect();
    let mut rows = Vec::new();
    families::thorough(&mut Sweep::new(&filter, &mut rows, |at| (at % 251) as f32));
    families::brief(&mut Sweep::new(&filter, &mut rows, |at| (at % 251) as f64));
    families::brief(&mut Sweep::new(&filter, &mut rows, |at| f16::from_f32((at % 251) as f32)));
    families::brief(&mut Sweep::new(&filter, &mut rows, |at| bf16::from_f32((at % 251) as f32)));
    families::brief(&mut Sweep::new(&filter, &mut rows, |at| (at % 251) as u8));
    families::brief(&mut Sweep::new(&filter, &mut rows, |at| (at % 251) as i16));
    families::brief(&mut Sweep::new(&filter, &mut rows, |at| (at % 251) as i32));
    families::brief(&mut Sweep::new(&filter, &mut rows, |at| (at % 251) as i64));
    spellings::all(&filter, &mut rows);
    if filter.is_empty() {
        summarise(&mut rows);
    }
}

fn summarise(rows: &mut [Row]) {
    println!("| Family | Cases | Median | Worst | Over {CLIFF} | Worst case |");
    println!("|---|--:|--:|--:|--:|---|");
    let mut families: Vec<String> = Vec::new();
    for row in &*rows {
        if !families.contains(&row.family) {
            families.push(row.family.clone());
        }
    }
    rows.sort_by(|a, b| a.ratio.total_cmp(&b.ratio));
    for family in families {
        let rows: Vec<&Row> = rows.iter().filter(|row| row.family == family).collect();
        let (cases, cliffs) = (rows.len(), rows.iter().filter(|row| row.ratio > CLIFF).count());
        let (median, Row { ratio, case, .. }) = (rows[cases / 2].ratio, rows[cases - 1]);
        println!("| {family} | {cases} | {median:.1} | {ratio:.1} | {cliffs} | {case} |");
    }
}
