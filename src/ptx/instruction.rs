//! PTX instructions as typed data, the check that their operands fit, and their text.

use super::text::Text;
use crate::ir::{Class, Op, Param, Piece, Space, Type};
use crate::opt::Rounding;

/// What each parameter's position follows in its name.
pub const PARAMETER: &str = "$arg";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Register {
    pub ty: Type,
    pub index: u32,
}

impl Register {
    /// The declared type and the prefix of each kind of register, in the order of [`Type::SCALARS`].
    pub const KINDS: [(&str, &str); 4] = [(".pred", "%p"), (".b16", "%rs"), (".b32", "%r"), (".b64", "%rd")];

    #[inline(always)]
    fn print(self, out: &mut Text) {
        const PREFIXES: [[u8; 4]; 4] = {
            let (mut padded, mut kind) = ([[0; 4]; 4], 0);
            while kind < 4 {
                let prefix = Register::KINDS[kind].1.as_bytes();
                padded[kind].split_at_mut(prefix.len()).0.copy_from_slice(prefix);
                kind += 1;
            }
            padded
        };
        out.numbered(PREFIXES[self.ty as usize & 3], self.index);
    }

    /// The register `step` after this one.
    pub fn plus(self, step: usize) -> Self {
        Self { index: self.index + step as u32, ..self }
    }
}

/// A block, or a place inside one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(pub usize);

#[derive(Clone, Copy, Debug)]
pub enum Operand<'a> {
    Register(Register),
    /// Exact bits, spelled as its instruction reads them.
    Immediate(Param, u64),
    /// `%tid.x`, or the address of a variable plus an offset.
    Named(Type, &'a str, i64),
    /// `{a, b}`. A missing element is the sink `_`.
    Vector(&'a [Option<Register>]),
    /// `[base+offset]`
    Address(Register, i32),
    /// A parameter by its position, and an offset into it.
    Parameter(usize, u32),
    /// `[variable+offset]`
    Variable(&'a str, u32),
    /// `(a, b)`
    List(&'a [Operand<'a>]),
    Label(Label),
}

/// An operation with its modifiers.
#[derive(Clone, Copy, Debug)]
pub enum Mnemonic {
    Plain(Op),
    Float(Op, Rounding, bool),
    /// An access, with the words before and after its space.
    Memory(Op, &'static str, Space, &'static str),
    /// `ld.param`, `st.param` or `ld.const` of this many bytes.
    Constant(&'static str, u32),
    /// `bra`, `brx.idx`, `call`, `ret` or `trap`. The flag makes it `.uni`.
    Control(&'static str, bool),
}

/// A predicate, and whether the instruction runs where it is true or where it is false.
pub type Guard = Option<(Register, bool)>;

#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    pub guard: Guard,
    pub mnemonic: Mnemonic,
    pub operands: &'a [Operand<'a>],
}

impl Operand<'_> {
    fn bits(&self) -> Option<u32> {
        Some(match self {
            Self::Register(Register { ty, .. }) | Self::Immediate(Param { ty, .. }, _) | Self::Named(ty, ..) => {
                ty.bits()
            }
            Self::Vector(elements) => elements.iter().flatten().next()?.ty.bits() * elements.len() as u32,
            _ => return None,
        })
    }

    fn fits(&self, param: &Param) -> bool {
        match (self, param.class) {
            (Self::Address(base, _), Class::Address) => matches!(base.ty, Type::B32 | Type::B64),
            (Self::Immediate(..), _) if !takes_immediate(*param) => false,
            _ => {
                self.bits()
                    == Some(if param.ty == Type::Vector { 32 * u32::from(param.words) } else { param.ty.bits() })
            }
        }
    }

    #[inline(always)]
    fn print(&self, out: &mut Text) {
        match *self {
            Self::Register(register) => register.print(out),
            Self::Immediate(param, bits) => print_immediate(out, param, bits),
            Self::Named(_, name, offset) => {
                out.push(name);
                print_offset(out, offset);
            }
            Self::Vector(elements) => {
                out.push("{");
                for element in elements {
                    match element {
                        Some(register) => register.print(out),
                        None => out.push("_"),
                    }
                    out.push(", ");
                }
                out.all.truncate(out.all.len() - 2);
                out.push("}");
            }
            Self::Address(base, offset) => {
                out.push("[");
                base.print(out);
                print_offset(out, offset.into());
                out.push("]");
            }
            Self::Parameter(index, offset) => {
                out.push("[");
                out.push(PARAMETER);
                out.decimal(index as i64);
                print_offset(out, offset.into());
                out.push("]");
            }
            Self::Variable(name, offset) => {
                out.push("[");
                out.push(name);
                print_offset(out, offset.into());
                out.push("]");
            }
            Self::List(elements) => print_list(out, elements),
            Self::Label(label) => label.print(out),
        }
    }
}

/// PTX has no way to write a half-precision constant.
pub fn takes_immediate(param: Param) -> bool {
    !(param.class == Class::FloatPair || param.class == Class::Float && param.ty == Type::B16)
}

fn print_list(out: &mut Text, elements: &[Operand<'_>]) {
    out.push("(");
    for (index, element) in elements.iter().enumerate() {
        out.push(if index == 0 { "" } else { ", " });
        element.print(out);
    }
    out.push(")");
}

fn print_offset(out: &mut Text, offset: i64) {
    if offset != 0 {
        out.push("+");
        out.decimal(offset);
    }
}

fn print_immediate(out: &mut Text, param: Param, bits: u64) {
    let signed = param.ty.sign_extend(bits);
    match param.class {
        Class::Float => {
            out.push(if param.ty == Type::B32 { "0f" } else { "0d" });
            out.hexadecimal(bits, param.ty.bits() / 4, b"0123456789ABCDEF");
        }
        Class::Signed if signed.unsigned_abs() < 1 << 20 => out.decimal(signed),
        _ if bits < 1 << 14 => out.decimal(bits as i64),
        _ => {
            out.push("0x");
            out.hexadecimal(bits, bits.ilog2() / 4 + 1, b"0123456789abcdef");
        }
    }
}

impl Label {
    pub fn print(self, out: &mut Text) {
        out.numbered(*b"$L\0\0", self.0 as u32);
    }
}

impl Instruction<'_> {
    pub fn op(&self) -> Option<Op> {
        if let Mnemonic::Plain(op) | Mnemonic::Float(op, ..) | Mnemonic::Memory(op, ..) = self.mnemonic {
            Some(op)
        } else {
            None
        }
    }

    /// Whether the operands that the table gives types for have them. A member mask and the like may follow those.
    pub fn is_well_typed(&self) -> bool {
        let Some(info) = self.op().map(Op::info) else { return true };
        let result = (info.result.ty != Type::Void).then_some(&info.result);
        // The IR's shuffles end in a guard, where PTX's have a lane limit.
        let params = &info.params
            [..info.params.len() - usize::from(matches!(info.op, Op::ShflSyncIdxB32 | Op::ShflSyncBflyB32))];
        let mut operands = self.operands.iter();
        self.guard.is_none_or(|guard| guard.0.ty == Type::Pred)
            && result.into_iter().chain(params).all(|param| operands.next().is_some_and(|operand| operand.fits(param)))
    }

    #[inline]
    pub fn print(&self, out: &mut Text) {
        out.push("\t");
        if let Some((register, truth)) = self.guard {
            out.push("@");
            if !truth {
                out.push("!");
            }
            register.print(out);
            out.push(" ");
        }
        self.mnemonic.print(out);
        for (index, operand) in self.operands.iter().enumerate() {
            if index > 0 {
                out.push(",");
            }
            out.push(" ");
            operand.print(out);
        }
        out.push(";\n");
    }
}

impl Mnemonic {
    #[inline]
    fn print(self, out: &mut Text) {
        match self {
            Self::Plain(op) => out.push(op.info().name),
            Self::Float(op, ..) | Self::Memory(op, ..) => {
                for &piece in op.info().spelling {
                    match (piece, self) {
                        (Piece::Text(text), _) => out.push(text),
                        (Piece::Rounding, Self::Float(_, rounding, _)) => {
                            out.all.extend_from_slice([b".rn", b".rp", b".rm", b".rz"][rounding as usize]);
                        }
                        (Piece::Flush, Self::Float(_, _, true)) => out.push(".ftz"),
                        (Piece::Space, Self::Memory(_, before, space, after)) => {
                            let parts = [before, space.suffix(), after];
                            parts.into_iter().filter(|part| !part.is_empty()).for_each(|part| out.push(part));
                        }
                        _ => {}
                    }
                }
            }
            Self::Constant(name, bytes) => {
                out.push(name);
                out.numbered(*b".u\0\0", 8 * bytes);
            }
            Self::Control(name, uniform) => {
                out.push(name);
                if uniform {
                    out.push(".uni");
                }
            }
        }
    }
}
