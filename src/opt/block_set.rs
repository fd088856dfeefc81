//! A set of blocks that is filled and emptied many times, and costs only as much as they lie apart.

use std::ops::Range;

use crate::ir::BlockId;

pub struct BlockSet {
    words: Vec<u64>,
    used: Range<usize>,
}

impl BlockSet {
    pub fn new(blocks: usize) -> Self {
        Self { words: vec![0; blocks.div_ceil(64)], used: 0..0 }
    }

    pub fn clear(&mut self) {
        self.words[std::mem::take(&mut self.used)].fill(0);
    }

    #[inline]
    pub fn contains(&self, block: BlockId) -> bool {
        self.words[block / 64] >> (block % 64) & 1 != 0
    }

    /// Gives whether it is new.
    #[inline]
    pub fn insert(&mut self, block: BlockId) -> bool {
        let is_new = !self.contains(block);
        self.words[block / 64] |= 1 << (block % 64);
        let start = if self.used.is_empty() { block / 64 } else { self.used.start.min(block / 64) };
        self.used = start..self.used.end.max(block / 64 + 1);
        is_new
    }

    #[inline]
    pub fn first_from(&self, start: BlockId) -> Option<BlockId> {
        (self.used.start.max(start / 64)..self.used.end).find_map(|index| {
            let word = self.words[index] & u64::MAX << start.saturating_sub(64 * index);
            (word != 0).then(|| 64 * index + word.trailing_zeros() as usize)
        })
    }
}
