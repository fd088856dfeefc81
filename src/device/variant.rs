//! A launch in; the variant of its kernel to translate out. This is the only code that selects specializations.

use super::binding::Binding;
use crate::Observers;

/// No access is wider than this, so a larger alignment would only split the cache.
const MAX_USEFUL_ALIGN: u64 = 16;
/// A kernel with this many variants is no longer specialized for dynamic LDS, which may differ in every launch.
const MAX_EXACT_VARIANTS: usize = 8;
/// A kernel with this many variants runs its generic one for any launch that none of them matches.
const MAX_SPECIALIZED_VARIANTS: usize = 16;

/// The launcher's settings that every variant must match.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Mode {
    pub optimize: bool,
    pub disjoint: bool,
    pub observers: Observers,
}

/// All that distinguishes the translations of one kernel.
#[derive(Clone, Copy)]
pub(super) struct Variant {
    pub mode: Mode,
    /// The value of [`Kernel::stack`](crate::container::Kernel::stack).
    pub stack: Option<u32>,
    /// `None` in the generic variant, which has a dynamic shape.
    pub block: Option<[u32; 3]>,
    pub align: u32,
    pub dynamic_lds: Option<u32>,
}

impl Variant {
    /// The variant that runs any launch.
    pub fn new_generic(mode: Mode, stack: Option<u32>) -> Self {
        Self { mode, stack: stack.map(round_up_stack), block: None, align: 1, dynamic_lds: None }
    }

    /// The most specialized variant that a kernel with `variant_count` translations may add for a launch.
    pub fn select(mode: Mode, stack: Option<u32>, binding: &Binding, variant_count: usize) -> Self {
        if !binding.shape.is_native() || variant_count >= MAX_SPECIALIZED_VARIANTS {
            return Self::new_generic(mode, stack);
        }
        let is_exact = variant_count < MAX_EXACT_VARIANTS || binding.dynamic_lds == 0;
        let (block, align) = (Some(binding.shape.block), binding.align.min(MAX_USEFUL_ALIGN) as u32);
        Self { mode, stack, block, align, dynamic_lds: is_exact.then_some(binding.dynamic_lds) }
    }

    /// Whether a translation of this variant is right for every launch that `other` is selected for.
    pub fn subsumes(&self, other: &Self) -> bool {
        // A specialized variant is there for its speed, so it has no fences to spare.
        let has_more_observers = self.block.is_none() && self.mode.observers > other.mode.observers;
        let mode = if has_more_observers { Mode { observers: other.mode.observers, ..self.mode } } else { self.mode };
        (mode, self.stack, self.block, self.align) == (other.mode, other.stack, other.block, other.align)
            && self.dynamic_lds.is_none_or(|bytes| other.dynamic_lds == Some(bytes))
    }
}

/// Adds at most a quarter, so that the number of generic variants is bounded whatever sizes a program requests.
fn round_up_stack(bytes: u32) -> u32 {
    bytes.checked_next_multiple_of(1 << (bytes.max(64).ilog2() - 2)).unwrap_or(bytes)
}
