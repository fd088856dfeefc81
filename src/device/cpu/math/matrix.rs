//! Warp-wide matrices: takes the fragments that lanes hold and gives the fragments of the result.
//!
//! Every fragment is made of tiles of 8 rows by 4 words, one register each, in which lane `4 * row + word` holds a word.

use super::bits::{field, saturate};
use super::float::{Format, HALF, Round, SINGLE};
use crate::device::cpu::registers::{Row, per_lane};
use crate::ptx::syntax::Type;

/// One form of `mma.sync.aligned.mMn8kK.row.col`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Mma {
    pub m: usize,
    pub k: usize,
    pub d: Type,
    pub a: Type,
    pub b: Type,
    pub c: Type,
    pub saturate: bool,
}

impl Mma {
    /// How many registers a lane holds of `d`, `a`, `b` and `c`.
    pub fn registers(self) -> [usize; 4] {
        let Self { m, k, d, a, b, c, .. } = self;
        [(m * 8, d), (m * k, a), (k * 8, b), (m * 8, c)].map(|(elements, ty)| elements * ty.bits() as usize / 1024)
    }

    /// `inputs` holds `a`, `b` and `c`, one after another.
    pub fn apply(self, inputs: &[Row], outputs: &mut [Row]) {
        let [_, a_count, b_count, _] = self.registers();
        let (a, rest) = inputs.split_at(a_count);
        let (b, c) = rest.split_at(b_count);
        let a: Vec<f64> = (0..self.m * self.k).map(|i| factor(a, self.a, self.m, i / self.k, i % self.k)).collect();
        let b: Vec<f64> = (0..8 * self.k).map(|i| factor(b, self.b, 8, i / self.k, i % self.k)).collect();
        for (row, a) in a.chunks(self.k).enumerate() {
            for (column, b) in b.chunks(self.k).enumerate() {
                let (lane, element) = (row % 8 * 4 + column / 2, row / 8 * 2 + column % 2);
                let place = |ty: Type| (element * ty.bits() as usize / 32, element * ty.bits() as usize % 32);
                let (register, shift) = place(self.c);
                let start = value(c[register][lane] >> shift, self.c);
                let sum = a.iter().zip(b).fold(start, |sum, (a, b)| sum + a * b);
                let bits = match self.d {
                    Type::F16 => HALF.encode(sum, Round::Nearest),
                    Type::F32 => SINGLE.encode(sum, Round::Nearest),
                    _ if self.saturate => saturate(sum as i128, 32, true),
                    _ => sum as i64 as u64,
                };
                let (register, shift) = place(self.d);
                outputs[register][lane] |= (bits as u32) << shift;
            }
        }
    }
}

fn value(bits: u32, ty: Type) -> f64 {
    match ty {
        Type::U8 | Type::S8 | Type::S32 => field(bits.into(), ty.bits().into(), ty.is_signed()) as i64 as f64,
        Type::Tf32 => Format::of(ty).decode((bits >> 13).into()),
        _ => Format::of(ty).decode(bits.into()),
    }
}

/// Element `k` of a row of `a`, or of a column of `b`.
fn factor(fragment: &[Row], ty: Type, rows: usize, row: usize, k: usize) -> f64 {
    let bit = k * ty.bits() as usize;
    value(fragment[bit / 128 * (rows / 8) + row / 8][row % 8 * 4 + bit / 32 % 4] >> (bit % 32), ty)
}

/// `ldmatrix`: lane `8 * i + row` holds the four `words` of a row of matrix `i`, and each output gets one matrix.
pub fn distribute(words: &[Row], transpose: bool, outputs: &mut [Row]) {
    for (matrix, output) in outputs.iter_mut().enumerate() {
        let element = |row: usize, column: usize| {
            let (row, column) = if transpose { (column, row) } else { (row, column) };
            words[column / 2][8 * matrix + row] >> (column % 2 * 16) & 0xffff
        };
        *output = per_lane(|lane| element(lane / 4, lane % 4 * 2) | element(lane / 4, lane % 4 * 2 + 1) << 16);
    }
}
