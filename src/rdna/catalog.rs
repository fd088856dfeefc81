//! What the tables say of each opcode, for people and for coverage reports.

use super::Arch;
use super::tables::{Column, GENERATIONS, ROWS, Row};

/// A row of the tables: one operation, across generations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Opcode(pub(super) u16);

/// How one generation encodes an [`Opcode`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Encoded {
    /// The generation's name in the tables.
    pub generation: &'static str,
    /// What the generation calls it.
    pub mnemonic: &'static str,
    /// Its format, such as `Vop2`.
    pub format: &'static str,
    /// Its number in that format.
    pub number: u32,
}

impl Opcode {
    /// Every row of the tables.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..ROWS.len() as u16).map(Self)
    }

    /// How `arch` encodes it, if `arch` has it.
    pub fn on(self, arch: Arch) -> Option<Encoded> {
        self.encoded(arch.column()).filter(|_| arch.has_all(self.row().needs))
    }

    /// Its encoding in each generation that has it.
    pub fn encodings(self) -> impl Iterator<Item = Encoded> {
        (0..GENERATIONS.len()).filter_map(move |column| self.encoded(column))
    }

    fn encoded(self, column: usize) -> Option<Encoded> {
        let &Column { mnemonic, format, number } = self.row().columns[column].as_ref()?;
        Some(Encoded { generation: GENERATIONS[column], mnemonic, format, number })
    }

    /// Why it cannot be translated, if it cannot.
    pub fn refusal(self) -> Option<&'static str> {
        self.row().refusal
    }

    /// The row's file and line.
    pub fn place(self) -> &'static str {
        self.row().place
    }

    /// Its operands, semantics, effects and PTX, as lines of `label: text`.
    pub fn description(self) -> &'static str {
        self.row().text
    }

    pub(crate) fn index(self) -> u16 {
        self.0
    }

    #[inline]
    pub(crate) fn row(self) -> &'static Row {
        &ROWS[usize::from(self.0)]
    }
}
