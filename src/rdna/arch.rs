//! The AMD targets that the tables describe.

use std::fmt;

use super::tables::{Feature, GENERATIONS, TARGETS, Target};

/// An AMD target, such as `gfx1030`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Arch(&'static Target);

impl Arch {
    /// Every supported target, those that translate best first.
    pub fn all() -> impl Iterator<Item = Self> {
        TARGETS.iter().map(Self)
    }

    /// The target of this name, if it is supported.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::all().find(|arch| arch.name() == name)
    }

    /// Its name, as LLVM spells it.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// The name of its column in the tables, such as `gfx10_3`.
    pub fn generation(self) -> &'static str {
        GENERATIONS[self.column()]
    }

    #[inline]
    pub(crate) fn column(self) -> usize {
        self.0.generation
    }

    #[inline]
    pub(crate) fn has(self, feature: Feature) -> bool {
        self.has_all(1 << feature as u32)
    }

    #[inline]
    pub(crate) fn has_all(self, features: u32) -> bool {
        features & !self.0.features == 0
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
