//! Bit fields and byte permutes. Signed operands arrive extended to 64 bits.

use crate::ptx::syntax::Type;

/// The low `count` bits set.
pub fn ones(count: u64) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

/// The low `count` bits of `value`, extended.
pub fn field(value: u64, count: u64, signed: bool) -> u64 {
    let negative = signed && count > 0 && value >> (count.min(64) - 1) & 1 != 0;
    if negative { value | !ones(count) } else { value & ones(count) }
}

pub fn shift_right(value: u64, count: u64, signed: bool) -> u64 {
    if signed { (value as i64 >> count.min(63)) as u64 } else { value.unbounded_shr(count as u32) }
}

pub fn extract(value: u64, position: u64, length: u64, signed: bool) -> u64 {
    field(shift_right(value, position, signed), length, signed)
}

pub fn insert(bits: u64, into: u64, position: u64, length: u64) -> u64 {
    let place = |value: u64| value.unbounded_shl(position as u32);
    let mask = place(ones(length));
    into & !mask | place(bits) & mask
}

/// `bfind`: the highest bit that differs from the sign.
pub fn find(value: u64, ty: Type, as_shift: bool) -> u64 {
    let value = if ty.is_signed() && (value as i64) < 0 { !value } else { value };
    value.checked_ilog2().map_or(u32::MAX, |bit| if as_shift { ty.bits() - 1 - bit } else { bit }).into()
}

/// `fns`: the position of the `nth` set bit, counting up or down from `base`.
pub fn nth_set(mask: u64, base: u64, nth: i64) -> u64 {
    let set = |bit: &u64| *bit < 32 && mask >> bit & 1 != 0;
    let skipped = nth.unsigned_abs().saturating_sub(1) as usize;
    let found = match nth {
        0 => Some(base).filter(set),
        1.. => (base..32).filter(set).nth(skipped),
        _ => (0..=base.min(31)).rev().filter(set).nth(skipped),
    };
    found.unwrap_or(u32::MAX.into())
}

/// The selectors that each named mode of `prmt` stands for, by the low two bits of its operand.
pub const PERMUTE_MODES: [(&str, [u32; 4]); 6] = [
    ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

pub fn permute(low: u32, high: u32, selectors: u32) -> u32 {
    let bytes = (u64::from(high) << 32 | u64::from(low)).to_le_bytes();
    u32::from_le_bytes([0, 4, 8, 12].map(|at| {
        let byte = bytes[(selectors >> at & 7) as usize];
        if selectors >> at & 8 != 0 { (byte as i8 >> 7) as u8 } else { byte }
    }))
}

/// `lop3`: the function of three inputs whose truth table is `table`.
#[inline(always)]
pub fn truth_table(table: u8, a: u32, b: u32, c: u32) -> u32 {
    let entry = |index: u8| u32::from(table >> index & 1).wrapping_neg();
    let choose = |by: u32, set: u32, clear: u32| by & set | !by & clear;
    let half = |at| choose(b, choose(c, entry(at + 3), entry(at + 2)), choose(c, entry(at + 1), entry(at)));
    choose(a, half(4), half(0))
}

/// An extended operand as the number that it stands for.
pub fn number(value: u64, signed: bool) -> i128 {
    if signed { (value as i64).into() } else { value.into() }
}

/// The nearest number that `width` bits can hold.
pub fn saturate(value: i128, width: u32, signed: bool) -> u64 {
    let low = if signed { -(1 << (width - 1)) } else { 0 };
    value.clamp(low, low + (1 << width) - 1) as u64
}
