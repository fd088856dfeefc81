//! Decoding one instruction.

use super::tables::{
    BUCKET_BITS, DECODERS, Feature, Field, Fields, Flow, Kind, LAYOUTS, Layout, OperandType, Row, Slot,
};
use super::{Arch, Location, Opcode, Operand, RawOperand, code};

/// A decoded instruction. Its operands and fields are read from its bits on demand.
#[derive(Clone, Copy)]
pub struct Inst {
    /// Its first four words, but for a literal.
    pub bits: u128,
    pub address: u64,
    /// Its literal, or its fifth word.
    pub literal: u32,
    pub opcode: Opcode,
    layout: u16,
    /// In bytes.
    pub size: u8,
    /// One more than the highest VGPR that it names, and whether it names an aperture.
    pub vgprs: u16,
    pub names_aperture: bool,
    pub wave64: bool,
    pub arch: Arch,
}

impl Inst {
    /// Decodes the instruction at the start of `bytes`, if there is a whole and valid one.
    pub fn decode(arch: Arch, wave64: bool, bytes: &[u8], address: u64) -> Option<Self> {
        Self::decode_with(arch, wave64, bytes, address, |_| {})
    }

    /// The same, and passes on the operands of each of its parts, as far as they are valid.
    #[inline]
    pub fn decode_with(
        arch: Arch,
        wave64: bool,
        bytes: &[u8],
        address: u64,
        mut each: impl FnMut(Operand),
    ) -> Option<Self> {
        let window = bytes.first_chunk().copied().unwrap_or_else(|| {
            let mut padded = [0; 16];
            padded[..bytes.len()].copy_from_slice(bytes);
            padded
        });
        let fields = Fields { bits: u128::from_le_bytes(window), ..Fields::default() };

        let decoder = &DECODERS[arch.column()];
        let mut candidates = decoder.buckets[(fields.bits as u32 >> (32 - BUCKET_BITS)) as usize];
        let (encoding, form) = loop {
            let pattern = decoder.patterns.get(candidates.trailing_zeros() as usize)?;
            candidates &= candidates - 1;
            if let Some(form) = pattern.form(&fields) {
                break (pattern.encoding, form);
            }
        };
        let size = 4 * (encoding.words)(&fields) as u8;
        let bits = fields.bits & u128::MAX >> (128 - 8 * u32::from(size.min(16)));
        let opcode = Opcode((form >> 16) as u16);
        let (layout, literal, vgprs, names_aperture) = (form as u16, 0, 0, false);
        let mut inst = Self { bits, address, literal, opcode, layout, size, vgprs, names_aperture, wave64, arch };

        let word_at = |offset: usize| Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?));
        if size > 16 {
            inst.literal = word_at(16)?;
        }
        let (mut part, mut takes_literal) = (inst, false);
        loop {
            takes_literal |= inst.note_operands(&part, &mut each)?;
            if part.layout().encoding.paired_with.is_none() {
                break;
            }
            part = part.second()?;
        }
        if takes_literal {
            inst.literal = word_at(size.into())?;
            inst.size = size + 4;
        }
        (usize::from(inst.size) <= bytes.len() && arch.has_all(inst.row().needs)).then_some(inst)
    }

    /// Looks at the operands of one of its parts. Gives whether one is a literal, or `None` if one is not valid.
    #[inline(always)]
    fn note_operands(&mut self, part: &Self, each: &mut impl FnMut(Operand)) -> Option<bool> {
        let (mut fields, mut takes_literal) = (part.fields(), false);
        for (&ty, slot) in part.row().operands.iter().zip(part.layout().slots) {
            let raw = part.read(&mut fields, ty, slot);
            (raw.valid != 0).then_some(())?;
            let location = if slot.immediate { Location::Null } else { raw.location()? };
            match location {
                Location::Vector(first) => self.vgprs = self.vgprs.max(first + u16::from(raw.words)),
                Location::Special(code::SHARED_BASE..=code::PRIVATE_LIMIT) => self.names_aperture = true,
                _ => takes_literal |= location == Location::Literal,
            }
            each(Operand { raw, location, ty, immediate: slot.immediate });
        }
        Some(takes_literal)
    }

    /// The other operation in the same words, which reads its operands before this one writes.
    #[inline]
    pub fn second(&self) -> Option<Self> {
        let (encoding, decoder) = (self.layout().encoding.paired_with?, &DECODERS[self.arch.column()]);
        let mut patterns = decoder.seconds.iter().map(|&index| &decoder.patterns[index]);
        let form = patterns.find(|pattern| std::ptr::eq(pattern.encoding, encoding))?.form(&self.fields())?;
        Some(Self { opcode: Opcode((form >> 16) as u16), layout: form as u16, ..*self })
    }

    #[inline]
    pub fn row(&self) -> &'static Row {
        self.opcode.row()
    }

    /// Its row's `flow`, but for a trap from which the wave resumes.
    #[inline]
    pub fn flow(&self) -> Flow {
        match self.row().flow {
            Flow::Trap if self.field(Field::Resumes) != 0 => Flow::Next,
            flow => flow,
        }
    }

    #[inline]
    pub fn layout(&self) -> &'static Layout {
        &LAYOUTS[usize::from(self.layout)]
    }

    pub fn end(&self) -> u64 {
        self.address + u64::from(self.size)
    }

    #[inline]
    pub fn fields(&self) -> Fields {
        Fields {
            bits: self.bits,
            present: self.layout().present,
            wave64: self.wave64.into(),
            last: self.literal.into(),
            generation: self.arch.column(),
            parameters: self.row().parameters,
            ..Fields::default()
        }
    }

    /// A field of the encoding, or 0 if it has none of that name.
    #[inline]
    pub fn field(&self, field: Field) -> i64 {
        let encoding = self.layout().encoding;
        if encoding.fields >> field as u32 & 1 == 0 { 0 } else { (encoding.field)(&self.fields(), field) }
    }

    /// The operands, in the order of the row's list.
    #[inline]
    pub fn operands(&self) -> impl Iterator<Item = RawOperand> {
        let (mut fields, slots) = (self.fields(), self.layout().slots);
        self.row().operands.iter().zip(slots).map(move |(&ty, slot)| self.read(&mut fields, ty, slot))
    }

    pub fn operand(&self, index: usize) -> RawOperand {
        self.read(&mut self.fields(), self.row().operands[index], self.layout().slots[index])
    }

    #[inline(always)]
    fn read(&self, fields: &mut Fields, ty: OperandType, slot: &Slot) -> RawOperand {
        let words = if ty.kind == Kind::Mask { 1 + u8::from(self.wave64) } else { ty.bits.div_ceil(32) as u8 };
        let mut operand = RawOperand::plain(words);
        fields.width = ty.bits.into();
        fields.float = matches!(ty.kind, Kind::Float | Kind::FloatPair).into();
        fields.packed = matches!(ty.kind, Kind::FloatPair | Kind::IntPair).into();
        (slot.decode)(fields, &mut operand);
        if operand.code | 1 == i64::from(code::NULL) && !slot.immediate && self.arch.has(Feature::NullBeforeM0) {
            operand.code ^= 1;
        }
        operand
    }

    /// Where a branch or direct call goes: its last operand counts from the next instruction.
    pub fn target(&self) -> u64 {
        self.end().wrapping_add_signed(self.operand(self.row().operands.len() - 1).code)
    }
}
