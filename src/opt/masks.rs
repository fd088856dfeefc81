//! Turns masks into predicates.
//!
//! Nothing here guesses that a scalar is a mask. `lane_bit(ballot(p))` is `p`, and `lane_bit` distributes over logic,
//! selects and phis, so each value whose bit is wanted gets a predicate beside it. Where only the bit was wanted, the
//! integer and its ballots then die. A mask that is tested against zero becomes a vote on its predicate, and
//! one that is counted is balloted again from its predicate, rather than computed in both forms all the way.

use super::flow::derived;
use super::rewrite::{Aliases, Visitor, sweep};
use super::uniformity;
use crate::ir::{Builder, Op, Table, Type, Value};

/// The same operation on predicates.
fn on_bits(op: Op) -> Option<Op> {
    Some(match op {
        Op::AndB32 => Op::AndPred,
        Op::OrB32 => Op::OrPred,
        Op::XorB32 => Op::XorPred,
        Op::NotB32 => Op::NotPred,
        _ => return None,
    })
}

fn is_logic(op: Op) -> bool {
    op == Op::Phi || op == Op::SelpB32 || on_bits(op).is_some()
}

struct Masks {
    voted: Table<bool>,
    wanted: Table<bool>,
    /// The masks that are also used as integers.
    counted: Table<bool>,
    bits: Table<Value>,
}

pub fn run(f: &mut Builder) -> bool {
    let voted = derived(f, Op::VoteSyncBallotB32, is_logic);
    let (mut pending, mut is_counted) = (Vec::new(), false);
    for value in f.values() {
        let node = &f[value];
        match node.op {
            Op::LaneBit => pending.push(node[0]),
            Op::AnyBit => pending.extend(Some(node[0]).filter(|&mask| voted[mask])),
            op => is_counted |= !is_logic(op) & node.padded().iter().fold(false, |any, &arg| any | voted[arg]),
        }
    }
    let mut counted = f.table(false);
    for value in if is_counted { counted_masks(f, &voted) } else { Vec::new() } {
        counted[value] = true;
        pending.push(value);
    }
    if pending.is_empty() {
        return false;
    }
    let mut wanted = f.table(false);
    while let Some(value) = pending.pop() {
        if !value.is_constant() && !std::mem::replace(&mut wanted[value], true) {
            match f[value].op {
                Op::SelpB32 => pending.extend(&f[value].args()[..2]),
                op if op == Op::Phi || on_bits(op).is_some() => pending.extend(f.inputs(value)),
                _ => {}
            }
        }
    }
    let mut masks = Masks { voted, wanted, counted, bits: f.table(Value::FALSE) };
    let mut phis = Vec::new();
    for phi in f.phis().filter(|&phi| masks.wanted[phi]).collect::<Vec<_>>() {
        let (block, inputs) = (f[phi].block(), f.inputs(phi).to_vec());
        masks.bits[phi] = f.phi(block, Type::Pred, inputs.iter().map(|_| Value::FALSE));
        phis.push((masks.bits[phi], inputs));
    }
    sweep(f, None, &mut masks);
    for (phi, inputs) in phis {
        for (edge, mask) in inputs.into_iter().enumerate() {
            f.block = f.blocks[f[phi].block()].preds[edge];
            f.inputs_mut(phi)[edge] = masks.bit(f, mask);
        }
    }
    true
}

/// The scalars made of ballots that something reads as an integer.
fn counted_masks(f: &Builder, voted: &Table<bool>) -> Vec<Value> {
    let readers = || f.values().filter(|&user| !matches!(f[user].op, Op::LaneBit | Op::AnyBit));
    let made = |&&arg: &&Value| voted[arg] && f[arg].op != Op::VoteSyncBallotB32;
    let (masks, uniform) = (masks(f, voted), uniformity::in_warp(f));
    let integers = readers().filter(|&user| !(is_logic(f[user].op) && uniform(user)));
    integers.flat_map(|user| f.inputs(user)).filter(made).copied().filter(|&arg| masks[arg] && uniform(arg)).collect()
}

/// The values that hold no bit but those of ballots.
fn masks(f: &Builder, voted: &Table<bool>) -> Table<bool> {
    let mut masks = voted.clone();
    let mut open: Vec<Value> =
        f.values().filter(|&value| voted[value] && f[value].op != Op::VoteSyncBallotB32).collect();
    loop {
        let before = open.len();
        open.retain(|&value| {
            let is_mask = |&input: &Value| masks[input] || matches!(f.signed(input), Some(0 | -1));
            masks[value] = match (f[value].op, f.inputs(value)) {
                (Op::AndB32, inputs) => inputs.iter().any(is_mask),
                (Op::SelpB32, inputs) => inputs[..2].iter().all(is_mask),
                (_, inputs) => inputs.iter().all(is_mask),
            };
            masks[value]
        });
        if open.len() == before {
            return masks;
        }
    }
}

impl Masks {
    fn bit(&self, f: &mut Builder, mask: Value) -> Value {
        match f.signed(mask) {
            Some(all @ (0 | -1)) => Value::truth(all != 0),
            Some(_) => f.op(Op::LaneBit, &[mask]),
            None => self.bits[mask],
        }
    }
}

impl Visitor for Masks {
    fn enter(&mut self, f: &mut Builder, aliases: &mut Aliases) {
        for phi in f.blocks[f.block].phis.iter().copied().filter(|&phi| self.counted[phi]).collect::<Vec<_>>() {
            aliases.set(phi, f.op(Op::VoteSyncBallotB32, &[self.bits[phi]]));
        }
    }

    #[inline(always)]
    fn node(&mut self, f: &mut Builder, value: Value, aliases: &mut Aliases) -> Value {
        let (before, touched) = (f[value], aliases.update(&mut f[value]));
        match before.op {
            Op::LaneBit => return self.bit(f, before[0]),
            Op::AnyBit if self.voted[before[0]] => return f.op(Op::VoteSyncAnyPred, &[self.bits[before[0]]]),
            _ => {}
        }
        let (node, kept) = (f[value], if touched { f.keep(value) } else { f.put_back(value) });
        if self.wanted[value] {
            self.bits[value] = match (node.op, on_bits(node.op)) {
                (Op::VoteSyncBallotB32, _) => node[0],
                (Op::SelpB32, _) => {
                    let (then, otherwise) = (self.bit(f, before[0]), self.bit(f, before[1]));
                    f.select(node[2], then, otherwise)
                }
                (_, Some(op)) => {
                    let bits = [before[0], before[1]].map(|mask| self.bit(f, mask));
                    f.op(op, &bits[..node.args().len()])
                }
                _ => f.op(Op::LaneBit, &[kept]),
            };
        }
        if self.counted[value] { f.op(Op::VoteSyncBallotB32, &[self.bits[value]]) } else { kept }
    }
}
