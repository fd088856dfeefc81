//! What the kernels of a code object may call. They may share a great deal of code, so it is searched once for them all.
//!
//! That shows an instruction that cannot be translated before any of the functions that lead to it is lifted.

use std::sync::OnceLock;

use rustc_hash::FxHashSet;

use super::cases::{end_of_symbol, find_function_end, is_function};
use super::code::Code;
use super::{Refusal, Source};
use crate::container::CodeObject;

#[derive(Default)]
struct Summary {
    refusal: Option<Refusal>,
    /// Where it goes outside its own symbol.
    exits: Vec<u64>,
}

/// Each finding is kept for wave32 and for wave64.
pub struct Callees {
    /// By function symbol.
    summaries: Vec<[OnceLock<Summary>; 2]>,
    taken: [OnceLock<Vec<u64>>; 2],
}

fn wave(source: Source<'_>) -> usize {
    source.kernel.descriptor.wave_size() as usize / 64
}

impl Callees {
    pub fn new(object: &CodeObject<'_>) -> Self {
        Self { summaries: object.functions.iter().map(|_| Default::default()).collect(), taken: Default::default() }
    }

    /// See [`Code::taken_anywhere`].
    pub(super) fn taken(&self, source: Source<'_>) -> &[u64] {
        self.taken[wave(source)].get_or_init(|| {
            let mut addresses = Code::taken_anywhere(source);
            addresses.sort_unstable();
            addresses.dedup();
            addresses
        })
    }

    /// Whether no unsupported instruction is found from `address` on, where a function with or without a symbol starts.
    pub(super) fn is_supported(&self, source: Source<'_>, address: u64) -> bool {
        if is_function(source.object, address) {
            return self.screen(source, address, &mut FxHashSet::default()).is_ok();
        }
        let range = address..find_function_end(source.object, address);
        Code::within(source, range).is_ok_and(|(code, _)| refusal(&code).is_none())
    }

    /// Looks through the function at `address`, if one starts there, and all that it leads to but those `seen`.
    pub(super) fn screen(&self, source: Source<'_>, address: u64, seen: &mut FxHashSet<usize>) -> Result<(), Refusal> {
        let (functions, mut pending) = (&source.object.functions, vec![address]);
        while let Some(address) = pending.pop() {
            let index = functions.partition_point(|function| function.address < address);
            let starts = functions.get(index).is_some_and(|function| function.address == address && function.size > 0);
            if starts && seen.insert(index) {
                let summary = self.summaries[index][wave(source)].get_or_init(|| {
                    // Bytes that do not decode are reported when the kernel's own search meets them.
                    let found = Code::within(source, address..end_of_symbol(source.object, address));
                    found
                        .map_or_else(|_| Summary::default(), |(code, exits)| Summary { refusal: refusal(&code), exits })
                });
                summary.refusal.clone().map_or(Ok(()), Err)?;
                pending.extend(&summary.exits);
            }
        }
        Ok(())
    }
}

fn refusal(code: &Code) -> Option<Refusal> {
    code.insts.iter().find_map(|inst| Some(Refusal::of(inst, inst.row().refusal?)))
}
