//! Operands as encodings give them, and the numbering of registers and constants that all encodings share.

use super::tables::{Kind, OperandType};

/// Operand numbers with a meaning of their own. Where a target swaps M0 and null, the decoder swaps them back.
pub mod code {
    pub const VCC: u16 = 106;
    pub const TTMP: u16 = 108;
    pub const M0: u16 = 124;
    pub const NULL: u16 = 125;
    pub const EXEC: u16 = 126;
    pub const SHARED_BASE: u16 = 235;
    pub const PRIVATE_LIMIT: u16 = 238;
    pub const VCCZ: u16 = 251;
    pub const EXECZ: u16 = 252;
    pub const SCC: u16 = 253;
    pub const LITERAL: u16 = 255;
    pub const VGPR: u16 = 256;
}

/// The inline floats: their text, and their bits as f16, f32 and f64.
pub const FLOATS: [(&str, u16, u32, u64); 9] = [
    ("0.5", 0x3800, 0x3f00_0000, 0x3fe0 << 48),
    ("-0.5", 0xb800, 0xbf00_0000, 0xbfe0 << 48),
    ("1.0", 0x3c00, 0x3f80_0000, 0x3ff0 << 48),
    ("-1.0", 0xbc00, 0xbf80_0000, 0xbff0 << 48),
    ("2.0", 0x4000, 0x4000_0000, 0x4000 << 48),
    ("-2.0", 0xc000, 0xc000_0000, 0xc000 << 48),
    ("4.0", 0x4400, 0x4080_0000, 0x4010 << 48),
    ("-4.0", 0xc400, 0xc080_0000, 0xc010 << 48),
    ("0.15915494", 0x3118, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882),
];

/// An operand's number and modifiers. `isa/README.md` describes each field, as an attribute of `with`.
#[derive(Clone, Copy, Default)]
pub struct RawOperand {
    /// A register or constant, or the value of an immediate.
    pub code: i64,
    pub words: u8,
    pub shown: u8,
    pub signs_shown: u8,
    pub literal: u8,
    pub half_shown: u8,
    pub repeats: u8,
    pub valid: u8,
    pub neg: u8,
    pub abs: u8,
    pub high: u8,
    pub neg2: u8,
    pub high2: u8,
    pub select: u8,
    pub sext: u8,
    pub unused: u8,
    pub widen: u8,
    pub lanes: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    /// An SGPR, or VCC, a TTMP, M0 or EXEC, which are numbered along with them.
    Scalar(u16),
    Vector(u16),
    /// Reads as 0, and drops writes.
    Null,
    Integer(i16),
    /// An index into [`FLOATS`].
    Float(u16),
    Literal,
    /// An aperture, a flag, or something that only graphics has.
    Special(u16),
}

/// An operand as the lifter reads it.
#[derive(Clone, Copy)]
pub struct Operand {
    pub raw: RawOperand,
    /// `Null` for an immediate.
    pub location: Location,
    pub ty: OperandType,
    pub immediate: bool,
}

impl RawOperand {
    /// SDWA's selection of a whole word.
    pub const DWORD: u8 = 6;

    #[inline]
    pub fn plain(words: u8) -> Self {
        Self { words, shown: 1, signs_shown: 1, valid: 1, high2: 1, select: Self::DWORD, unused: 2, ..Self::default() }
    }

    /// `None` for a reserved number, or registers that run past the end of their file.
    #[inline]
    pub fn location(&self) -> Option<Location> {
        let (number, words) = (self.code as u16, u16::from(self.words));
        let fits = |end: u16| number.saturating_add(words) <= end;
        Some(match number {
            _ if words == 0 => Location::Null,
            code::NULL => Location::Null,
            code::VGPR.. if fits(512) => Location::Vector(number - code::VGPR),
            0..code::TTMP if fits(code::TTMP) => Location::Scalar(number),
            code::TTMP..code::M0 if fits(code::M0) => Location::Scalar(number),
            code::M0 if words == 1 => Location::Scalar(number),
            code::EXEC..128 if fits(128) => Location::Scalar(number),
            128..=192 => Location::Integer(number as i16 - 128),
            193..=208 => Location::Integer(192 - number as i16),
            240..=248 => Location::Float(number - 240),
            code::LITERAL => Location::Literal,
            code::SHARED_BASE..=239 | code::VCCZ..=254 => Location::Special(number),
            _ => return None,
        })
    }

    /// Whether it stands for the whole of its register or constant, as that is.
    #[inline]
    pub fn is_bare(&self) -> bool {
        self.neg | self.abs | self.high | self.widen | self.lanes | (self.select ^ Self::DWORD) == 0
    }

    /// Each word of a constant that `repeats`: as a whole word, in both halves as an f16 or as a bf16, or as one f16.
    pub fn repeated(&self, location: Location) -> Option<u32> {
        let (word, half) = match (location, self.repeats) {
            (_, 0) => return None,
            (Location::Float(index), 4) => return Some(FLOATS[usize::from(index)].1.into()),
            (_, 4) => return None,
            (Location::Integer(value), _) => (value as u32, value as u16),
            (Location::Float(index), 3) => (0, (FLOATS[usize::from(index)].2 >> 16) as u16),
            (Location::Float(index), _) => (FLOATS[usize::from(index)].2, FLOATS[usize::from(index)].1),
            _ => return None,
        };
        Some(if self.repeats == 1 { word } else { u32::from(half) * 0x10001 })
    }

    /// The bits of a constant, for an operand of type `ty`.
    pub fn constant(&self, location: Location, ty: OperandType, literal: u32) -> Option<u64> {
        let half = self.widen != 0 || ty.kind == Kind::FloatPair || ty.kind == Kind::Float && ty.bits == 16;
        Some(match location {
            Location::Null => 0,
            Location::Integer(value) => value as u64,
            Location::Float(index) if half => FLOATS[usize::from(index)].1.into(),
            Location::Float(index) if self.words == 2 => FLOATS[usize::from(index)].3,
            Location::Float(index) => FLOATS[usize::from(index)].2.into(),
            Location::Literal if ty.bits == 64 && ty.kind == Kind::Float => u64::from(literal) << 32,
            Location::Literal if ty.kind == Kind::Signed => literal as i32 as u64,
            Location::Literal => literal.into(),
            _ => return None,
        })
    }
}
