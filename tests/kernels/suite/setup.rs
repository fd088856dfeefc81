//! What a case is made from: a seeded generator, a block, and a scale for the size of the problem.

use std::ops::Range;

use super::Case;

pub struct Setup {
    state: u64,
    pub block: [u32; 3],
    scale: usize,
}

impl Setup {
    pub fn new(seed: u64, block: [u32; 3], scale: usize) -> Self {
        Self { state: seed, block, scale }
    }

    /// A length that grows with the scale. It keeps its remainder, so that the last block stays ragged.
    pub fn length(&self, base: usize) -> usize {
        base + (self.scale - 1) * base.next_multiple_of(32)
    }

    /// One side of an area that grows with the scale.
    pub fn side(&self, base: usize) -> usize {
        base + (self.scale.isqrt() - 1) * base.next_multiple_of(32)
    }

    /// A case whose grid gives each of `items` a thread.
    pub fn covering<const N: usize>(&self, items: [usize; N]) -> Case {
        self.grid::<N>(std::array::from_fn(|axis| items[axis].div_ceil(self.block[axis] as usize)))
    }

    pub fn grid<const N: usize>(&self, blocks: [usize; N]) -> Case {
        Case::new(std::array::from_fn(|axis| blocks.get(axis).map_or(1, |&count| count as u32)), self.block)
    }

    pub fn threads(&self) -> usize {
        self.block.iter().product::<u32>() as usize
    }

    pub fn many<T>(&mut self, count: usize, mut draw: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..count).map(|_| draw(self)).collect()
    }

    pub fn u32(&mut self) -> u32 {
        // A linear congruential step, of which only the good upper half is used.
        self.state = self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 32) as u32
    }

    pub fn u64(&mut self) -> u64 {
        u64::from(self.u32()) << 32 | u64::from(self.u32())
    }

    pub fn u8(&mut self) -> u8 {
        (self.u32() >> 24) as u8
    }

    pub fn int(&mut self, range: Range<i32>) -> i32 {
        range.start.wrapping_add_unsigned(self.u32() % range.end.abs_diff(range.start))
    }

    /// Between -1 and 1, with every bit in use.
    pub fn f64(&mut self) -> f64 {
        self.u64() as i64 as f64 / 2f64.powi(63)
    }

    pub fn f32(&mut self) -> f32 {
        self.f64() as f32
    }

    /// A float with so few bits that sums of products are exact, however a compiler orders or fuses them.
    pub fn short_f32(&mut self) -> f32 {
        self.int(-128..128) as f32 / 16.0
    }
}
