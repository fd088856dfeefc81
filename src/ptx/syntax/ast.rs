//! PTX as it is written. Declarations own their names; instructions borrow theirs from the text.

use std::fmt;

/// How the bits of a [`Type`] are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Pred,
    Bits,
    Unsigned,
    Signed,
    Float,
}

macro_rules! types {
    ($($variant:ident $name:literal $kind:ident $bits:literal,)*) => {
        /// A type, as a declaration or an instruction names it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Type { $($variant),* }

        impl Type {
            /// Looks up a name without its dot.
            pub fn named(name: &str) -> Option<Self> {
                match name { $($name => Some(Self::$variant),)* _ => None }
            }

            pub fn kind(self) -> Kind {
                match self { $(Self::$variant => Kind::$kind),* }
            }

            pub fn bits(self) -> u32 {
                match self { $(Self::$variant => $bits),* }
            }
        }

        impl fmt::Display for Type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self { $(Self::$variant => concat!(".", $name)),* })
            }
        }
    };
}

types! {
    Pred "pred" Pred 1,
    B8 "b8" Bits 8, B16 "b16" Bits 16, B32 "b32" Bits 32, B64 "b64" Bits 64,
    U8 "u8" Unsigned 8, U16 "u16" Unsigned 16, U32 "u32" Unsigned 32, U64 "u64" Unsigned 64,
    S8 "s8" Signed 8, S16 "s16" Signed 16, S32 "s32" Signed 32, S64 "s64" Signed 64,
    U16x2 "u16x2" Unsigned 32, S16x2 "s16x2" Signed 32,
    F16 "f16" Float 16, F16x2 "f16x2" Float 32, Bf16 "bf16" Float 16, Bf16x2 "bf16x2" Float 32,
    F32 "f32" Float 32, F64 "f64" Float 64, Tf32 "tf32" Float 32,
    E4m3x2 "e4m3x2" Float 16, E5m2x2 "e5m2x2" Float 16,
}

impl Type {
    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn is_signed(self) -> bool {
        self.kind() == Kind::Signed
    }
}

/// A state space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Space {
    Reg,
    Global,
    Const,
    Shared,
    Local,
    Param,
}

impl Space {
    /// Looks up a name without its dot.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "reg" => Self::Reg,
            "global" => Self::Global,
            "const" => Self::Const,
            "shared" | "shared::cta" => Self::Shared,
            "local" => Self::Local,
            "param" | "param::entry" | "param::func" => Self::Param,
            _ => return None,
        })
    }
}

/// A literal. Floats are kept as bits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Number {
    Int(u64),
    F32(u32),
    F64(u64),
}

impl Number {
    /// The literal as a value of `ty`.
    pub fn bits_as(self, ty: Type) -> Result<u64, String> {
        match (self, ty) {
            (Self::Int(value), _) if ty.kind() != Kind::Float => Ok(value),
            (Self::F32(bits), Type::F32 | Type::B32) => Ok(bits.into()),
            (Self::F32(bits), Type::F64) => Ok(f64::from(f32::from_bits(bits)).to_bits()),
            (Self::F64(bits), Type::F64 | Type::B64) => Ok(bits),
            (Self::F64(bits), Type::F32) => Ok((f64::from_bits(bits) as f32).to_bits().into()),
            _ => Err(format!("the literal is not a {ty} value")),
        }
    }
}

/// An element of an initializer that holds an address, or one byte of it.
#[derive(Clone, Debug)]
pub(crate) struct Relocation {
    /// Where it goes in the variable, in bytes.
    pub at: usize,
    pub symbol: String,
    pub addend: u64,
    /// The bits to shift out, for the form `0xFF00(symbol)`.
    pub shift: u32,
}

/// A variable, register or parameter.
#[derive(Clone, Debug)]
pub(crate) struct Variable {
    pub line: u32,
    pub name: String,
    pub space: Space,
    pub ty: Type,
    pub align: u32,
    /// Its size in bytes: 0 for an array of unknown length.
    pub size: u32,
    /// The count in `%r<10>`.
    pub range: Option<u32>,
    pub external: bool,
    /// The initializer's bytes, which may stop short of `size`.
    pub data: Vec<u8>,
    pub relocations: Vec<Relocation>,
}

/// Where a function's body starts: at its brace.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Body {
    pub offset: usize,
    pub line: u32,
}

/// An `.entry` or a `.func`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Function {
    pub line: u32,
    pub name: String,
    pub entry: bool,
    pub results: Vec<Variable>,
    pub params: Vec<Variable>,
    pub reqntid: Option<[u32; 3]>,
    pub maxntid: Option<[u32; 3]>,
    /// Absent in a declaration.
    pub body: Option<Body>,
}

/// A module, less the bodies of its functions.
#[derive(Clone, Debug, Default)]
pub(crate) struct Outline {
    pub version: (u32, u32),
    pub sm: u32,
    pub variables: Vec<Variable>,
    pub functions: Vec<Function>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Operand<'a> {
    /// A register, variable, function, label or the sink `_`.
    Name(&'a str),
    /// `!p`
    Not(&'a str),
    /// `name+4`
    Offset(&'a str, u64),
    Number(Number),
    /// `[name+4]`, or `[4]`
    Address(Option<&'a str>, u64),
    /// `{a, b}`
    Vector(Vec<Operand<'a>>),
    /// `(a, b)`
    List(Vec<Operand<'a>>),
    /// `a|b`
    Pair(&'a str, &'a str),
}

#[derive(Clone, Debug)]
pub(crate) struct Instruction<'a> {
    pub line: u32,
    pub guard: Option<Operand<'a>>,
    /// The name with its modifiers: `ld.global.u32`.
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Statement<'a> {
    Open,
    Close,
    Declare(Box<Variable>),
    Label { line: u32, name: &'a str },
    BranchTargets { name: &'a str, labels: Vec<&'a str> },
    Instruction(Instruction<'a>),
}
