//! Repeatable arbitrary values: the garbage in undefined places, and the choices of a schedule.

/// Scrambles two numbers into one, with the SplitMix64 finalizer.
pub const fn mix(a: u64, b: u64) -> u64 {
    let mut x = (a.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23) ^ b).wrapping_add(0x9e37_79b9_7f4a_7c15);
    x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

/// Arbitrary bytes, none of them zero, so that they never pass for cleared memory.
static GARBAGE: [u8; 1024] = {
    let (mut bytes, mut index) = ([0; 1024], 0);
    while index < bytes.len() {
        bytes[index] = 1 + (mix(0, index as u64) % 255) as u8;
        index += 1;
    }
    bytes
};

/// An odd period keeps elements that are a power of two apart from being equal.
const PERIOD: usize = 509;

/// One period of garbage.
pub fn garbage(salt: u64) -> &'static [u8] {
    &GARBAGE[mix(salt, 0) as usize % 512..][..PERIOD]
}

/// Grows `bytes` to `length` with garbage.
pub fn extend_with_garbage(bytes: &mut Vec<u8>, length: usize, salt: u64) {
    let start = bytes.len();
    bytes.extend_from_slice(&garbage(salt)[..PERIOD.min(length.saturating_sub(start))]);
    while bytes.len() < length {
        bytes.extend_from_within(start..bytes.len().min(start + length - bytes.len()));
    }
}

/// The stream of a schedule's choices.
pub struct Dice {
    seed: u64,
    rolls: u64,
}

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self { seed, rolls: 0 }
    }

    pub fn roll(&mut self) -> u64 {
        self.rolls += 1;
        mix(self.seed, self.rolls)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        (self.roll() % bound as u64) as usize
    }
}
