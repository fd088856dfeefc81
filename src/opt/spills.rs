//! Finds scalars again that were spilled to fixed lanes of a vector register.
//!
//! In lockstep, a read of one lane can look back through writes to other lanes, and through phis.

use rustc_hash::FxHashMap;

use super::flow::derived;
use super::rewrite::Aliases;
use crate::ir::{Builder, Op, Table, Type, Value};

struct Spills {
    holds_spills: Table<bool>,
    /// The value in a lane of a register, where it is known.
    known: FxHashMap<(Value, Value), Result<Value, Value>>,
    /// New phis whose inputs are still whole registers, with their lanes.
    unfinished: Vec<(Value, Value)>,
}

pub fn run(f: &mut Builder) -> bool {
    if !f.may_contain(Op::WriteLane) {
        return false;
    }
    let mut spills = Spills {
        holds_spills: derived(f, Op::WriteLane, |_| false),
        known: FxHashMap::default(),
        unfinished: Vec::new(),
    };
    let mut aliases = Aliases::new(f);
    for read in f.all(Op::ShflSyncIdxB32) {
        if let Some([register, lane, Value::TRUE]) = f.operands(read, Op::ShflSyncIdxB32)
            && lane.is_constant()
        {
            match spills.find(f, register, lane) {
                Ok(scalar) => aliases.set(read, scalar),
                Err(older) => f[read][0] = older,
            }
        }
    }
    while let Some((phi, lane)) = spills.unfinished.pop() {
        for edge in 0..f.inputs(phi).len() {
            let register = f.inputs(phi)[edge];
            f.inputs_mut(phi)[edge] = spills.find(f, register, lane).unwrap_or_else(|older| {
                f.block = f.blocks[f[phi].block()].preds[edge];
                f.op(Op::ShflSyncIdxB32, &[older, lane, Value::TRUE])
            });
        }
    }
    aliases.apply(f);
    super::dead::run(f);
    true
}

impl Spills {
    /// The scalar in `lane` of `start`, or else the oldest register that has the same in that lane.
    fn find(&mut self, f: &mut Builder, start: Value, lane: Value) -> Result<Value, Value> {
        let mut register = start;
        let found = loop {
            if let Some(&known) = self.known.get(&(register, lane)) {
                break known;
            }
            match f.operands(register, Op::WriteLane) {
                Some([_, scalar, written]) if written == lane => break Ok(scalar),
                Some([older, _, written]) if written.is_constant() => register = older,
                None if register.is_constant() => break Ok(register),
                None if self.holds_spills[register] => {
                    let (block, inputs) = (f[register].block(), f.inputs(register).to_vec());
                    let phi = f.phi(block, Type::B32, inputs);
                    self.unfinished.push((phi, lane));
                    self.known.insert((register, lane), Ok(phi));
                    break Ok(phi);
                }
                _ => break Err(register),
            }
        };
        self.known.insert((start, lane), found);
        found
    }
}
