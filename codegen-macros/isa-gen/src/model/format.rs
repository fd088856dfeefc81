//! Formats: the sets of encodings that one opcode number reaches, such as VOP2 with its VOP3, SDWA and DPP variants.

use super::{Model, find};
use crate::schema;
use crate::source::{Error, Place, Sources, Text};

pub struct Format {
    pub name: String,
    place: Place,
    pub generations: Vec<usize>,
    /// Whether its instructions work lane by lane.
    pub lanes: bool,
    pub variants: Vec<Variant>,
}

pub struct Variant {
    /// A row's `without` and `unsuffixed` may use any of these.
    pub names: Vec<String>,
    pub suffix: String,
    /// A row takes the first of these that has all its operands.
    pub encodings: Vec<usize>,
    /// What this variant adds to the row's opcode number.
    pub base: u32,
}

impl Variant {
    pub fn is_among(&self, names: &[Text]) -> bool {
        names.iter().any(|name| self.names.contains(&name.text))
    }
}

impl Format {
    pub fn new(sources: &Sources, raw: &schema::Format<'_>, model: &Model) -> Result<Self, Error> {
        let mut generations = Vec::new();
        for name in sources.text(raw.generations).split(' ') {
            generations.extend(model.targets.generations(&name)?);
        }
        let name = sources.text(raw.name);
        let shares = |other: &&Self| other.generations.iter().any(|generation| generations.contains(generation));
        if let Some(other) = model.formats.iter().filter(shares).find(|other| other.name == raw.name) {
            let hint = "formats that share a name must have no generation in common";
            let error = name.error(format!("`{name}` is defined twice"), hint);
            return Err(error.against(sources, "the other", other.place));
        }
        let known = model.encodings.iter().map(|encoding| encoding.name.text.as_str());
        let variant = |raw: &schema::Variant<'_>| {
            let names = sources.text(raw.encodings).split(' ');
            let encodings = names.iter().map(|name| find(name, "encoding", known.clone())).collect::<Result<_, _>>()?;
            let names = raw.name.split_whitespace().map(str::to_owned).collect();
            Ok(Variant { names, suffix: raw.suffix.to_owned(), encodings, base: raw.base })
        };
        let variants = raw.variants.iter().map(variant).collect::<Result<_, _>>()?;
        Ok(Self { place: name.place(0), name: name.text, generations, lanes: raw.lanes, variants })
    }
}
