//! The types of templates. The IR keeps only their widths.

use std::fmt;

use proc_macro2::TokenStream;
use quote::quote;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Type {
    Bool,
    /// A number of this kind and width.
    Number(Kind, u32),
    /// An address in some memory space.
    Ptr,
    /// Consecutive 32-bit words.
    Words(u32),
    Tuple(Vec<Type>),
    /// An operand's register, rather than its value.
    Register,
    /// A literal that takes the type that its use asks for.
    Literal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
    /// Two `f16` in a word.
    FloatPair,
    /// Two 16-bit integers in a word.
    IntPair,
    /// In a PTX signature: integers of either sign, the same throughout the call.
    AnyInt,
    /// In a PTX signature: any type, the same throughout the call.
    Any,
}

pub const UNIT: Type = Type::Tuple(Vec::new());
pub const U32: Type = Type::Number(Kind::Unsigned, 32);
pub const U64: Type = Type::Number(Kind::Unsigned, 64);

const PREFIXES: [(&str, Kind); 7] = [
    ("u", Kind::Unsigned),
    ("i", Kind::Signed),
    ("f", Kind::Float),
    ("int", Kind::AnyInt),
    ("any", Kind::Any),
    // The spellings in RDNA's and PTX's own mnemonics, so that a family can use one cell for both.
    ("b", Kind::Unsigned),
    ("s", Kind::Signed),
];

pub const HINT: &str =
    "types are bool, u16 to u64, i16 to i64, f16 to f64, f16x2, u16x2, ptr and [u32; N] with N to 32";

impl Type {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        if let Some(inner) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            let (element, length) = inner.split_once(';')?;
            return Self::words(length.trim().parse().ok()?).filter(|_| element.trim() == "u32");
        }
        if let Some(inner) = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) {
            return inner.split_terminator(',').map(Self::parse).collect::<Option<_>>().map(Self::Tuple);
        }
        Some(match text {
            "bool" => Self::Bool,
            "ptr" => Self::Ptr,
            "register" => Self::Register,
            "f16x2" => Self::Number(Kind::FloatPair, 32),
            "u16x2" => Self::Number(Kind::IntPair, 32),
            _ => PREFIXES.iter().find_map(|&(prefix, kind)| {
                let bits = text.strip_prefix(prefix)?.parse().ok().filter(|bits| [16, 32, 64].contains(bits))?;
                Some(Self::Number(kind, bits))
            })?,
        })
    }

    /// `[u32; count]`, if there is such a type.
    pub fn words(count: i128) -> Option<Self> {
        (1..=32).contains(&count).then_some(Self::Words(count as u32))
    }

    /// Whether it is one value of the IR.
    pub fn is_value(&self) -> bool {
        self.is_scalar() || matches!(self, Self::Words(..=4))
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self, Self::Bool | Self::Number(..))
    }

    /// Whether the IR's `choose` takes it.
    pub fn is_selectable(&self) -> bool {
        match self {
            Self::Tuple(types) => matches!(types.len(), 0 | 2..=4) && types.iter().all(Self::is_selectable),
            _ => *self != Self::Register,
        }
    }

    pub fn bits(&self) -> u32 {
        match *self {
            Self::Bool => 1,
            Self::Number(_, bits) => bits,
            Self::Words(count) => 32 * count,
            _ => 0,
        }
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Number(Kind::Unsigned | Kind::Signed, _))
    }

    pub fn is_generic(&self) -> bool {
        matches!(self, Self::Number(Kind::AnyInt | Kind::Any, _))
    }

    /// Whether a parameter of this type takes an argument of type `actual`.
    pub fn accepts(&self, actual: &Type) -> bool {
        match (self, actual) {
            (Self::Number(..), Self::Literal) => true,
            (Self::Number(Kind::Any, bits), Self::Number(_, actual)) => bits == actual,
            (Self::Number(Kind::AnyInt, bits), _) => actual.is_integer() && *bits == actual.bits(),
            _ => self == actual,
        }
    }

    /// The type that a generic one takes when nothing else decides.
    pub fn concrete(&self) -> Self {
        if self.is_generic() { Self::Number(Kind::Unsigned, self.bits()) } else { self.clone() }
    }

    /// The IR's type.
    pub fn storage(&self) -> TokenStream {
        match self {
            Self::Bool => quote!(Type::Pred),
            Self::Number(_, 16) => quote!(Type::B16),
            Self::Number(_, 32) => quote!(Type::B32),
            Self::Number(..) | Self::Ptr => quote!(Type::B64),
            Self::Words(_) => quote!(Type::Vector),
            _ => quote!(Type::Void),
        }
    }

    /// The Rust type that holds such a value while a template runs.
    pub fn rust(&self) -> TokenStream {
        match self {
            Self::Ptr => quote!(Ptr),
            Self::Register => quote!(usize),
            Self::Words(count) => {
                let count = *count as usize;
                quote!([Value; #count])
            }
            Self::Tuple(types) => {
                let types = types.iter().map(Self::rust);
                quote!((#(#types,)*))
            }
            _ => quote!(Value),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool => f.write_str("bool"),
            Self::Ptr => f.write_str("ptr"),
            Self::Register => f.write_str("register"),
            Self::Literal => f.write_str("literal"),
            Self::Words(count) => write!(f, "[u32; {count}]"),
            Self::Tuple(types) => write!(f, "({})", list(types)),
            Self::Number(Kind::FloatPair, _) => f.write_str("f16x2"),
            Self::Number(Kind::IntPair, _) => f.write_str("u16x2"),
            Self::Number(kind, bits) => {
                let prefix = PREFIXES.iter().find(|prefix| prefix.1 == *kind).map_or("", |prefix| prefix.0);
                write!(f, "{prefix}{bits}")
            }
        }
    }
}

pub fn list<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
