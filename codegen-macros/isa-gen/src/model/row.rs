//! Rows: one RDNA operation each, with its operands and its place in the encodings of every generation.

use std::collections::HashMap;

use super::encoding::PARAMETER_BITS;
use super::ptx::parse_type;
use super::{Model, find};
use crate::family::Case;
use crate::formula;
use crate::schema::{self, Effect, Flow, Out};
use crate::source::{Error, Place, Sources, Text};
use crate::types::{self, Type};

#[derive(Clone)]
pub struct Row {
    pub name: Text,
    pub operands: Vec<Operand>,
    pub columns: Vec<Column>,
    /// The features that a target must have.
    pub needs: u32,
    /// Its values for the `parameters` of its encodings.
    pub parameters: u128,
    pub lanes: bool,
    pub ptx: Option<Text>,
    pub sem: Option<Text>,
    pub scc: Effect<Text>,
    pub exec: Effect<Text>,
    pub flow: Flow<Text>,
    pub reads: Vec<Text>,
    pub writes: Vec<Text>,
    pub refuse: Option<Text>,
}

#[derive(Clone)]
pub struct Operand {
    pub name: Text,
    pub ty: Type,
    pub out: Option<Out>,
}

/// A row in one generation.
#[derive(Clone)]
pub struct Column {
    pub generation: usize,
    pub mnemonic: String,
    pub format: usize,
    pub number: u32,
    place: Place,
    pub forms: Vec<Form>,
}

/// A row in one encoding.
#[derive(Clone)]
pub struct Form {
    pub encoding: usize,
    pub number: u32,
    variant: usize,
    pub suffix: String,
}

impl Row {
    pub fn new(case: &Case<'_>, raw: &schema::Row<'_>, model: &Model) -> Result<Self, Error> {
        let text = |text: &&str| case.text(text);
        let mut row = Self {
            name: case.text(raw.name)?,
            operands: Vec::new(),
            columns: Vec::new(),
            needs: model.targets.feature_set(&case.text(raw.needs)?)?,
            parameters: 0,
            lanes: false,
            ptx: case.optional(raw.ptx)?,
            sem: raw.sem.as_ref().map(text).transpose()?,
            scc: raw.scc.map(text)?,
            exec: raw.exec.map(text)?,
            flow: raw.flow.map(text)?,
            reads: case.text(raw.reads)?.split(' '),
            writes: case.text(raw.writes)?.split(' '),
            refuse: case.optional(raw.refuse)?,
        };
        row.name.identifier("a row")?;
        for operand in case.text(raw.operands)?.split(',') {
            let (name, ty) = operand.split_once(":", "name: type")?;
            if row.operands.iter().any(|other| other.name.text == name.text) {
                return Err(name.error(format!("operand `{name}` is listed twice"), "each operand has its own name"));
            }
            let parsed = parse_type(&ty)?;
            if parsed.bits() == 0 || parsed.is_generic() {
                return Err(ty.error(format!("an operand cannot be a `{ty}`"), "use bool, a number or [u32; N]"));
            }
            row.operands.push(Operand { name, ty: parsed, out: None });
        }
        let without = case.text(raw.without)?.split(' ');
        for group in case.text(raw.enc)?.split(' ') {
            let (format, columns) = group.split_once("(", "Format(generation: number)")?;
            for column in columns.slice(columns.text.strip_suffix(')').unwrap_or(&columns.text)).split(',') {
                row.add_columns(&format, &column, &without, model)?;
            }
        }
        if raw.enc.trim().is_empty() {
            return Err(row.name.error("the row has no encoding", "add `enc: \"Format(generation: number)\"`"));
        }
        if row.columns.is_empty() {
            // This case of a family is in no generation.
            return Ok(row);
        }
        let variants = row.columns.iter().flat_map(|column| &model.formats[column.format].variants);
        let unsuffixed = case.text(raw.unsuffixed)?.split(' ');
        for name in without.iter().chain(&unsuffixed) {
            find(name, "variant", variants.clone().flat_map(|variant| &variant.names).map(String::as_str))?;
        }
        for Column { format, forms, .. } in &mut row.columns {
            let variants = &model.formats[*format].variants;
            let bare = forms.iter_mut().filter(|form| variants[form.variant].is_among(&unsuffixed));
            bare.for_each(|form| form.suffix.clear());
        }
        for setting in case.text(raw.with)?.split(',') {
            row.set_parameter(&setting, model)?;
        }
        Ok(row)
    }

    /// The row, with one column in each generation. Further ones, which have other mnemonics, make rows of their own.
    pub fn split(mut self) -> Vec<Self> {
        let mut rows: Vec<Self> = Vec::new();
        for column in std::mem::take(&mut self.columns) {
            let has_room = |row: &&mut Self| row.columns.iter().all(|other| other.generation != column.generation);
            match rows.iter_mut().find(has_room) {
                Some(row) => row.columns.push(column),
                None => rows.push(Self { columns: vec![column], ..self.clone() }),
            }
        }
        rows
    }

    /// Sets `parameter = number`, for those of the row's encodings that have it.
    fn set_parameter(&mut self, setting: &Text, model: &Model) -> Result<(), Error> {
        let (name, number) = setting.split_once("=", "parameter = number")?;
        let value = formula::constant(&number)?;
        if value >> PARAMETER_BITS != 0 {
            return Err(number.error(format!("{number} does not fit a parameter"), "a parameter is below 16"));
        }
        let forms = self.columns.iter().flat_map(|column| &column.forms);
        let known: Vec<_> = forms.flat_map(|form| &model.encodings[form.encoding].parameters).collect();
        let first = known[find(&name, "parameter", known.iter().map(|(known, _)| known.as_str()))?].1;
        self.parameters |= u128::from(value) << first;
        Ok(())
    }

    /// Adds `generation: number`, or `generation: number as mnemonic`. A number of `-` leaves the generation out.
    fn add_columns(&mut self, format: &Text, text: &Text, without: &[Text], model: &Model) -> Result<(), Error> {
        find(format, "format", model.formats.iter().map(|format| format.name.as_str()))?;
        let (generations, rest) = text.split_once(":", "generation: number")?;
        let (number, mnemonic) = rest.split_once(" as ", "").unwrap_or((rest, self.name.clone()));
        if number.text.split_whitespace().last() == Some("-") {
            return Ok(());
        }
        let (place, number) = (number.place(0), formula::constant(&number)?);
        for generation in model.targets.generations(&generations)? {
            let fits =
                |other: &super::format::Format| other.name == format.text && other.generations.contains(&generation);
            let index = model.formats.iter().position(fits).ok_or_else(|| {
                generations.error(format!("{generations} has no format `{format}`"), "see `generations` of the format")
            })?;
            if self.columns.iter().any(|column| column.generation == generation && column.mnemonic == mnemonic.text) {
                return Err(
                    generations.error(format!("{generations} is given twice"), "a mnemonic has one number in each")
                );
            }
            self.lanes = model.formats[index].lanes;
            let column = Column {
                generation,
                mnemonic: mnemonic.text.clone(),
                format: index,
                number,
                place,
                forms: self.forms(index, number, without, model)?,
            };
            self.columns.push(column);
        }
        Ok(())
    }

    fn forms(&mut self, format: usize, number: u32, without: &[Text], model: &Model) -> Result<Vec<Form>, Error> {
        let format = &model.formats[format];
        let mut forms = Vec::new();
        for (position, variant) in format.variants.iter().enumerate().filter(|variant| !variant.1.is_among(without)) {
            let Some(&index) = variant.encodings.iter().find(|&&index| {
                let encoding = &model.encodings[index];
                (self.operands.iter())
                    .all(|o| encoding.slots.contains_key(&o.name.text) && o.ty.bits() <= encoding.widest)
            }) else {
                continue;
            };
            let encoding = &model.encodings[index];
            let value = number.saturating_add(variant.base);
            for operand in &mut self.operands {
                operand.out = encoding.slots[&operand.name.text].out;
            }
            forms.push(Form { encoding: index, number: value, variant: position, suffix: variant.suffix.clone() });
        }
        if let [only] = forms.as_mut_slice() {
            only.suffix.clear();
        }
        if forms.is_empty() {
            let encodings = format.variants.iter().flat_map(|variant| &variant.encodings);
            let mut known: Vec<_> = encodings.flat_map(|&index| model.encodings[index].slots.keys()).collect();
            known.sort();
            known.dedup();
            let stranger = self.operands.iter().map(|operand| &operand.name).find(|name| !known.contains(&&name.text));
            let message = stranger.map_or("no encoding holds these operands together".to_owned(), |name| {
                format!("format {} has no operand `{name}`", format.name)
            });
            return Err(stranger
                .unwrap_or(&self.name)
                .error(message, format!("its operands are {}", types::list(known))));
        }
        Ok(forms)
    }
}

/// A generation, an encoding's pattern, whether it is the second of a pair, and an opcode number in it.
type Number = (usize, (u64, u64), bool, u32);

/// Who has each opcode number and mnemonic.
#[derive(Default)]
pub struct Claims {
    numbers: HashMap<Number, (String, Place)>,
    mnemonics: HashMap<(usize, String), Place>,
}

impl Claims {
    pub fn add(&mut self, sources: &Sources, row: &Row, model: &Model) -> Result<(), Error> {
        for column in &row.columns {
            let generation = &model.targets.generations[column.generation].names[0];
            if let Some(other) = self.mnemonics.insert((column.generation, column.mnemonic.clone()), row.name.place(0))
            {
                let message = format!("{generation} already has a `{}`", column.mnemonic);
                return Err(row.name.error(message, "one row covers all generations").against(
                    sources,
                    "the other row",
                    other,
                ));
            }
            for form in &column.forms {
                let encoding = &model.encodings[form.encoding];
                if u64::from(form.number) >> encoding.opcode_bits != 0 {
                    let message = format!("opcode {:#x} is too wide for {}", form.number, encoding.name);
                    let hint = format!("its `op` field has {} bits", encoding.opcode_bits);
                    return Err(Error::new(column.place, message, hint));
                }
                let key = (column.generation, encoding.pattern, model.is_second(form.encoding), form.number);
                if let Some((other, place)) = self.numbers.insert(key, (row.name.text.clone(), column.place)) {
                    let message =
                        format!("opcode {:#x} of {} is taken twice on {generation}", form.number, encoding.name);
                    let error = Error::new(column.place, message, "check both numbers against the manual");
                    return Err(error.against(sources, &format!("row `{other}`"), place));
                }
            }
        }
        Ok(())
    }
}
