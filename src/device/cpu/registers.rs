//! A warp's registers: one row of 32 lanes for each 32 bits, and one mask for each predicate.
//!
//! A 64-bit register is two rows, low then high. A narrower one is the low bits of a row, and readers ignore the rest.
//! Literals are rows too, so an instruction has one form whatever its operands are.

use std::convert::identity;
use std::sync::Arc;

use super::noise::{garbage, mix};
use crate::ptx::syntax::Type;

pub type Row = [u32; 32];
/// A set of lanes.
pub type Mask = u32;

/// The lanes of a mask, in ascending order.
pub fn lanes(mut mask: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize & 31);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

pub fn first(mask: Mask) -> usize {
    mask.trailing_zeros() as usize & 31
}

/// Each lane's bit. Testing against a table vectorizes where a shift by the lane does not.
const BITS: Row = {
    let (mut bits, mut lane) = ([0; 32], 0);
    while lane < 32 {
        bits[lane] = 1 << lane;
        lane += 1;
    }
    bits
};

/// The lanes for which `test` holds.
#[inline(always)]
pub fn ballot(test: impl Fn(usize) -> bool) -> Mask {
    let mut mask = 0;
    for (lane, bit) in BITS.iter().enumerate() {
        mask |= bit & u32::from(test(lane)).wrapping_neg();
    }
    mask
}

/// A value for each lane.
#[inline(always)]
pub fn per_lane<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; 32] {
    let mut values = [T::default(); 32];
    for (lane, slot) in values.iter_mut().enumerate() {
        *slot = value(lane);
    }
    values
}

/// Copies the lanes of `mask`.
#[inline]
pub fn blend(target: &mut Row, source: &Row, mask: Mask) {
    if mask == Mask::MAX {
        *target = *source;
        return;
    }
    for lane in 0..32 {
        let keep = u32::from(mask & BITS[lane] == 0).wrapping_neg();
        target[lane] = target[lane] & keep | source[lane] & !keep;
    }
}

/// A row of the current frame, or of the constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg(pub u32);

impl Reg {
    pub const CONSTANT: u32 = 1 << 31;
    /// The address of the frame's local memory.
    pub const FRAME: Self = Self(0);
    /// Two rows that take what is written to `_`.
    pub const SINK: Self = Self(1);
    pub const RESERVED: u32 = 3;

    pub fn high(self) -> Self {
        self.word(1)
    }

    pub fn word(self, index: u32) -> Self {
        Self(self.0 + index)
    }
}

/// A predicate, its negation, or a constant: `(register & keep) ^ flip`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pred {
    index: u32,
    keep: Mask,
    flip: Mask,
}

impl Pred {
    pub const SINK: Self = Self::register(0);
    pub const CARRY: Self = Self::register(1);
    pub const RESERVED: u32 = 2;
    pub const FALSE: Self = Self { index: 0, keep: 0, flip: 0 };
    pub const TRUE: Self = Self::FALSE.negated();

    pub const fn register(index: u32) -> Self {
        Self { index, keep: Mask::MAX, flip: 0 }
    }

    pub const fn negated(self) -> Self {
        Self { flip: !self.flip, ..self }
    }
}

/// A register and the type that it is used as.
#[derive(Clone, Copy, Debug)]
pub struct Typed {
    pub reg: Reg,
    pub ty: Type,
}

/// The low bits of `value` that `ty` has, extended as its sign says.
#[inline(always)]
pub fn extend(value: u64, ty: Type) -> u64 {
    let unused = 64 - ty.bits();
    if ty.is_signed() { ((value << unused) as i64 >> unused) as u64 } else { value << unused >> unused }
}

/// Where a call's rows and predicates start, or how many of each it has.
#[derive(Clone, Copy, Debug, Default)]
pub struct Window {
    pub rows: u32,
    pub preds: u32,
}

#[derive(Default)]
pub struct Registers {
    pub rows: Vec<Row>,
    pub preds: Vec<Mask>,
    pub constants: Arc<[Row]>,
    pub window: Window,
}

impl Registers {
    /// Adds registers full of garbage until there are as many as `end` says.
    pub fn grow(&mut self, end: Window, salt: u64) {
        let words = garbage(salt).as_chunks().0;
        let garbage = per_lane(|lane| u32::from_le_bytes(words[lane]));
        for row in self.rows.len() as u32..end.rows {
            let variation = row.wrapping_mul(0x9e37_79b9);
            self.rows.push(per_lane(|lane| garbage[lane] ^ variation));
        }
        let preds = self.preds.len() as u32..end.preds;
        self.preds.extend(preds.map(|pred| mix(!salt, pred.into()) as Mask));
    }

    #[inline(always)]
    pub fn row(&self, reg: Reg) -> &Row {
        match reg.0.checked_sub(Reg::CONSTANT) {
            Some(constant) => &self.constants[constant as usize],
            None => &self.rows[(self.window.rows + reg.0) as usize],
        }
    }

    #[inline(always)]
    pub fn row_mut(&mut self, reg: Reg) -> &mut Row {
        &mut self.rows[(self.window.rows + reg.0) as usize]
    }

    pub fn set_row(&mut self, reg: Reg, row: &Row, mask: Mask) {
        blend(self.row_mut(reg), row, mask);
    }

    #[inline(always)]
    pub fn pred(&self, pred: Pred) -> Mask {
        self.preds[(self.window.preds + pred.index) as usize] & pred.keep ^ pred.flip
    }

    #[inline(always)]
    pub fn set_pred(&mut self, pred: Pred, value: Mask, mask: Mask) {
        let target = &mut self.preds[(self.window.preds + pred.index) as usize];
        *target = *target & !mask | value & mask;
    }

    /// Every lane's value, extended to 64 bits.
    pub fn values(&self, source: Typed) -> [u64; 32] {
        let row = self.row(source.reg);
        let unused = 32u32.saturating_sub(source.ty.bits());
        match source.ty.bits() {
            64 => u64::read(self, source.reg),
            _ if source.ty.is_signed() => per_lane(|lane| ((row[lane] << unused) as i32 >> unused) as u64),
            _ => per_lane(|lane| (row[lane] << unused >> unused).into()),
        }
    }

    pub fn set_values(&mut self, target: Typed, values: &[u64; 32], mask: Mask) {
        self.set_row(target.reg, &per_lane(|lane| values[lane] as u32), mask);
        if target.ty.bits() == 64 {
            self.set_row(target.reg.high(), &per_lane(|lane| (values[lane] >> 32) as u32), mask);
        }
    }
}

/// A host type that a register can be read as, 32 lanes at once.
pub trait Lane: Copy + Default + 'static {
    const WIDE: bool;
    fn from_words(low: u32, high: u32) -> Self;
    fn bits(self) -> u64;

    #[inline(always)]
    fn read(registers: &Registers, reg: Reg) -> [Self; 32] {
        let low = registers.row(reg);
        let high = if Self::WIDE { registers.row(reg.high()) } else { low };
        per_lane(|lane| Self::from_words(low[lane], high[lane]))
    }

    #[inline(always)]
    fn write(registers: &mut Registers, reg: Reg, values: &[Self; 32], mask: Mask) {
        registers.set_row(reg, &per_lane(|lane| values[lane].bits() as u32), mask);
        if Self::WIDE {
            registers.set_row(reg.high(), &per_lane(|lane| (values[lane].bits() >> 32) as u32), mask);
        }
    }
}

macro_rules! lane {
    ($($ty:ty: $from:expr, $to:expr;)*) => {$(
        impl Lane for $ty {
            const WIDE: bool = size_of::<$ty>() == 8;

            #[inline(always)]
            fn from_words(low: u32, high: u32) -> Self {
                $from((u64::from(high) << 32 | u64::from(low)) as _)
            }

            #[inline(always)]
            fn bits(self) -> u64 {
                $to(self) as u64
            }
        }
    )*};
}

lane! {
    u32: identity::<u32>, identity;
    u64: identity::<u64>, identity;
    i32: u32::cast_signed, i32::cast_unsigned;
    i64: u64::cast_signed, i64::cast_unsigned;
    f32: f32::from_bits, f32::to_bits;
    f64: f64::from_bits, f64::to_bits;
}
