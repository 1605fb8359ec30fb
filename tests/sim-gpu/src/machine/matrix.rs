//! How a warp's registers hold matrices, from the PTX manual's "Matrix Fragments for mma".
//!
//! There, a lane's `groupID` is its number divided by 4, and its `threadID_in_group` the remainder.

use std::array::from_fn;

use super::kernel::{Lanes, Register, WARP};
use super::registers::Registers;
use crate::decode::{Float, Half, Rounding};

#[derive(Clone, Copy)]
pub enum Element {
    F16,
    Bf16,
    Tf32,
}

/// `d = a b + c`, of 16 rows and 8 columns.
pub struct Multiplication {
    pub element: Element,
    pub a: [Register; 4],
    pub b: [Register; 2],
    pub c: [Register; 4],
    pub d: [Register; 4],
}

impl Multiplication {
    /// The manual leaves the rounding open. Cards cut the sum off, which is the awkward side.
    pub fn run(&self, registers: &mut Registers) {
        // Of a group's row of A or column of B, in the registers of the first and the last terms.
        let terms = |words: [Register; 2], group: usize| -> [f64; 16] {
            let word = |at: usize, thread: usize| registers[words[at]][4 * group + thread];
            let half = |k: usize| word(k / 8, k % 8 / 2) >> (k % 2 * 16) & 0xffff;
            from_fn(|k| match self.element {
                Element::F16 => Half::F16.widen(half(k)),
                Element::Bf16 => f32::read(half(k) << 16).into(),
                Element::Tf32 if k < 8 => f32::read(word(k / 4, k % 4) & !0x1fff).into(),
                Element::Tf32 => 0.0,
            })
        };
        let rows: [_; 16] = from_fn(|row| terms([self.a[row / 8], self.a[row / 8 + 2]], row % 8));
        let columns: [_; 8] = from_fn(|column| terms(self.b, column));
        let results: [[u64; WARP]; 4] = from_fn(|at| {
            from_fn(|lane| {
                let (row, column) = (&rows[lane / 4 + at / 2 * 8], &columns[lane % 4 * 2 + at % 2]);
                let start = f64::from(f32::read(registers[self.c[at]][lane]));
                let sum = row.iter().zip(column).fold(start, |sum, (a, b)| sum + a * b);
                let rounding =
                    if (sum as f32).is_finite() { Rounding::Zero } else { Rounding::Nearest };
                rounding.apply::<f32>(sum, 0.0).write()
            })
        });
        for (register, values) in self.d.into_iter().zip(&results) {
            registers.write(register, values, Lanes::MAX);
        }
    }
}

/// Lanes `8 m` to `8 m + 7` hold the rows of matrix `m`. Each lane gets two neighbours of its group's
/// row, or column, of each matrix.
pub fn deal(
    registers: &mut Registers,
    results: [Register; 4],
    rows: [Register; 4],
    is_transposed: bool,
) {
    for (matrix, result) in results.into_iter().enumerate() {
        let element = |row: usize, column: usize| {
            let (row, column) = if is_transposed { (column, row) } else { (row, column) };
            registers[rows[column / 2]][8 * matrix + row] >> (column % 2 * 16) & 0xffff
        };
        let words = from_fn(|lane| {
            element(lane / 4, lane % 4 * 2) | element(lane / 4, lane % 4 * 2 + 1) << 16
        });
        registers.write(result, &words, Lanes::MAX);
    }
}
