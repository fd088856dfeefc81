//! The text of a kernel's code. Parts of it serve only unaligned arguments, and a second copy can leave those out.

use std::ops::Range;

/// ASCII that grows by a few characters at a time. A copy of fixed size that is then cut short needs no call.
#[derive(Default)]
pub struct Text {
    pub all: Vec<u8>,
    /// In order.
    pub unaligned: Vec<Range<usize>>,
}

impl Text {
    /// The pieces from `start` on that aligned arguments need.
    pub fn aligned(&self, start: usize) -> impl Iterator<Item = &[u8]> {
        let starts = [start].into_iter().chain(self.unaligned.iter().map(|part| part.end));
        let ends = self.unaligned.iter().map(|part| part.start).chain([self.all.len()]);
        starts.zip(ends).map(|(start, end)| &self.all[start..end])
    }

    #[inline(always)]
    pub fn push(&mut self, text: &str) {
        self.all.extend_from_slice(text.as_bytes());
    }

    /// Adds the first `count` bytes of a word.
    #[inline(always)]
    fn push_word(&mut self, word: u64, count: u32) {
        let end = self.all.len() + count as usize;
        self.all.extend_from_slice(&word.to_le_bytes());
        self.all.truncate(end);
    }

    /// Adds up to four characters, padded with zeros, and then a number.
    #[inline(always)]
    pub fn numbered(&mut self, prefix: [u8; 4], number: u32) {
        let prefix = u32::from_le_bytes(prefix);
        let used = 4 - prefix.leading_zeros() / 8;
        if number >= 10_000 {
            self.push_word(prefix.into(), used);
            return self.decimal(number.into());
        }
        // Two digits in each half, then one in each byte.
        let halves = (number / 100) | (number % 100) << 16;
        let tens = (halves * 103) >> 10 & 0x000f_000f;
        let digits = tens | (halves - 10 * tens) << 8;
        let skipped = (digits | 1 << 24).trailing_zeros() / 8;
        let text = (digits | 0x3030_3030) >> (8 * skipped);
        self.push_word(u64::from(prefix) | u64::from(text) << (8 * used), used + 4 - skipped);
    }

    pub fn decimal(&mut self, number: i64) {
        match number {
            0..10_000 => self.numbered([0; 4], number as u32),
            _ => self.push(itoa::Buffer::new().format(number)),
        }
    }

    /// The last `count` of its hexadecimal digits, spelled from `digits`.
    pub fn hexadecimal(&mut self, number: u64, count: u32, digits: &[u8; 16]) {
        self.all.extend((0..count).rev().map(|place| digits[(number >> (4 * place)) as usize & 15]));
    }
}

#[test]
fn numbers_read_as_std_prints_them() {
    for number in (0..12_000).chain([u32::MAX]) {
        let mut text = Text::default();
        text.numbered(*b"%rd\0", number);
        text.decimal(-i64::from(number));
        assert_eq!(text.all, format!("%rd{number}{}", -i64::from(number)).as_bytes());
    }
}
