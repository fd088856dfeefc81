//! The IR's operations: PTX instructions, wave primitives, and helpers that are expanded late.

use proc_macro2::TokenStream;
use quote::quote;

use super::{camel, find};
use crate::family::Case;
use crate::source::{Error, Text};
use crate::types::{self, Kind, Type, UNIT};
use crate::{formula, schema};

/// What `is` may say of an operation: the constants of the IR's `Traits`.
const TRAITS: [&str; 12] = [
    "commutative",
    "primitive",
    "rounds",
    "flushes_in",
    "flushes_out",
    "reads",
    "writes",
    "effect",
    "collective",
    "per_thread",
    "aligned",
    "skippable",
];

/// The size of the IR's `Node`.
const MAX_OPERANDS: usize = 5;

pub struct Op {
    /// As PTX spells it, with `{rnd}`, `{ftz}` and `{space}` where modifiers go.
    pub name: Text,
    /// The name without those, as a row's `ptx` gives it.
    pub plain: String,
    pub variant: syn::Ident,
    /// What templates call it: its name with underscores, and an operator or overloaded name if it has one.
    pub callers: Vec<String>,
    pub params: Vec<Type>,
    pub result: Type,
    pub sm: u32,
    pub version: u32,
    pub traits: Vec<&'static str>,
    pub fold: Option<TokenStream>,
    pub identity: Option<i64>,
    pub absorbing: Option<i64>,
    pub special: Option<String>,
}

pub fn parse_type(text: &Text) -> Result<Type, Error> {
    Type::parse(&text.text).ok_or_else(|| text.error(format!("unknown type `{text}`"), types::HINT))
}

fn plain(name: &Text) -> String {
    ["{rnd}", "{ftz}", "{space}"].iter().fold(name.text.clone(), |name, hole| name.replace(hole, ""))
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._:".contains(c)
}

impl Op {
    pub fn new(case: &Case<'_>, raw: &schema::Ptx<'_>) -> Result<Self, Error> {
        let name = case.text(raw.name)?;
        if !name.text.starts_with(|c: char| c.is_ascii_alphabetic()) || !plain(&name).chars().all(is_name_char) {
            let hint = "spell it as PTX does, with `{rnd}`, `{ftz}` and `{space}` where those modifiers go";
            return Err(name.error(format!("`{name}` cannot name an instruction"), hint));
        }
        let signature = case.text(raw.types)?;
        let (params, result) = match signature.split_once("->", "") {
            Ok((params, result)) => (params, parse_type(&result)?),
            Err(_) => (signature, UNIT),
        };
        let params = params.split(',').iter().map(parse_type).collect::<Result<Vec<_>, _>>()?;
        let mut op = Self::bare(name, params, result);
        op.callers.extend(case.optional(Some(raw.op))?.map(|op| op.text));
        for word in case.text(raw.is)?.split(' ') {
            op.traits.push(TRAITS[find(&word, "trait", TRAITS.into_iter())?]);
        }
        if !op.is("primitive") {
            let version = case.text(raw.version)?;
            op.version = version.text.replace('.', "").parse().ok().filter(|_| raw.sm > 0).ok_or_else(|| {
                op.name.error("no minimum SM and PTX version", "add `sm: 20, version: \"2.0\"` from the PTX manual")
            })?;
        }
        let variables = op.params.iter().zip(["a", "b", "c", "d"]).enumerate().map(|(index, (ty, name))| {
            let bits = i128::from(ty.bits());
            let value = quote!(i128::from(args[#index]));
            (
                name.to_owned(),
                if matches!(ty, Type::Number(Kind::Signed, _)) { quote!(#value.signed(#bits)) } else { value },
            )
        });
        let variables = variables.collect();
        op.fold =
            case.optional(raw.fold)?.map(|fold| formula::compile(&fold, &variables, &quote!(i128))).transpose()?;
        op.check_shape()?;
        let special = case.optional(raw.special)?.map(|special| special.text);
        Ok(Self { sm: raw.sm, identity: raw.identity, absorbing: raw.absorbing, special, ..op })
    }

    /// An operation with only a name and a signature.
    pub fn bare(name: Text, params: Vec<Type>, result: Type) -> Self {
        let plain = plain(&name);
        Self {
            variant: camel(&plain),
            callers: vec![plain.replace(['.', ':'], "_")],
            name,
            plain,
            params,
            result,
            sm: 0,
            version: 0,
            traits: Vec::new(),
            fold: None,
            identity: None,
            absorbing: None,
            special: None,
        }
    }

    /// Checks that a node of the IR can hold the operation.
    pub fn check_shape(&self) -> Result<(), Error> {
        let name = &self.name;
        let declared: usize = self.params.iter().map(|ty| if *ty == Type::Ptr { 3 } else { 1 }).sum();
        let operands = declared + usize::from(self.takes_mode());
        if operands > MAX_OPERANDS {
            let message = format!("`{name}` has {operands} operands, and the IR holds {MAX_OPERANDS}");
            return Err(name.error(message, "split it in two; MODE counts as one operand, and a `ptr` as three"));
        }
        if self.is("commutative") && !matches!(self.params.as_slice(), [a, b, ..] if a == b) {
            let hint = "`commutative` says that the first two operands, of one type, may swap";
            return Err(name.error(format!("`{name}` cannot be commutative"), hint));
        }
        Ok(())
    }

    pub fn is(&self, name: &str) -> bool {
        self.traits.contains(&name)
    }

    /// Whether MODE follows its other operands.
    pub fn takes_mode(&self) -> bool {
        ["rounds", "flushes_in", "flushes_out", "moded"].iter().any(|name| self.is(name))
    }

    pub fn has_effect(&self) -> bool {
        ["reads", "writes", "effect"].iter().any(|name| self.is(name))
    }
}
