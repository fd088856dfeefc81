//! Drops the work on bits that nothing reads.
//!
//! RDNA code leaves junk in many: it has no 32-bit multiply-add, so compilers use the wide one and ignore the upper
//! half, and a 16-bit result keeps the other half of its register. Going backwards, each value gets the set of its bits
//! that matter, and may then be replaced by anything that agrees with it in those.

use super::ranges::smear;
use super::rewrite::patch;
use crate::ir::{Access, Builder, Function, Node, Op, Table, Traits, Type, Value};

const ALL: u64 = u64::MAX;
const WORD: u64 = u32::MAX as u64;
/// After this many trips round the loops, a set that still grows becomes full.
const PATIENCE: u32 = 2;

pub fn run(f: &mut Builder) {
    let read = read_bits(f);
    patch(f, Some(super::simplify_and_expand), |f, value| {
        let node = f[value];
        match read[value] {
            _ if node.op.is(Traits::IMPURE) || matches!(node.ty, Type::Pred | Type::Vector) => None,
            0 => Some(f.constant(node.ty, 0)),
            bits if bits == node.ty.mask() => None,
            bits => cheaper(f, &node, bits),
        }
    });
}

fn read_bits(f: &Function) -> Table<u64> {
    let mut read = f.table(0);
    let exits = f.blocks.iter().filter_map(|block| block.exit.operand());
    exits.filter(|test| !test.is_constant()).for_each(|test| read[test] = f.ty(test).mask());
    for round in 0.. {
        let mut changed = false;
        for (id, block) in f.blocks.iter().enumerate().rev() {
            for &value in block.body.iter().rev() {
                let (node, bits) = (&f[value], if f[value].op.is(Traits::IMPURE) { ALL } else { read[value] });
                if bits != 0 {
                    for (&arg, wanted) in node.args().iter().zip(operand_bits(f, node, bits)) {
                        f.node(arg).inspect(|operand| read[arg] |= wanted & operand.ty.mask());
                    }
                }
            }
            for &phi in block.phis.iter().rev() {
                for &input in f.inputs(phi).iter().filter(|input| !input.is_constant()) {
                    let new = read[input] | read[phi];
                    let again = new != read[input] && f[input].block() >= id;
                    read[input] = if again && round > PATIENCE { f[phi].ty.mask() } else { new };
                    changed |= again;
                }
            }
        }
        if !changed {
            break;
        }
    }
    read
}

/// The bits of each operand on which the given bits of the result depend.
#[inline]
fn operand_bits(f: &Function, node: &Node, bits: u64) -> [u64; 5] {
    let (width, constant) = (|| node.ty.bits(), || f.bits(node[1]));
    let count = || constant().filter(|&count| count < width().into());
    let (first, both) = (|bits| [bits, ALL, ALL, ALL, ALL], |bits| [bits, bits, ALL, ALL, ALL]);
    let only = |index: usize, bits| std::array::from_fn(|at| if at == index { bits } else { ALL });
    match node.op {
        Op::AndB16 | Op::AndB32 | Op::AndB64 => both(bits & constant().unwrap_or(ALL)),
        Op::OrB16 | Op::OrB32 | Op::OrB64 => both(bits & !constant().unwrap_or(0)),
        Op::XorB16 | Op::XorB32 | Op::XorB64 | Op::NotB16 | Op::NotB32 | Op::NotB64 => both(bits),
        Op::SelpB16 | Op::SelpB32 | Op::SelpB64 => both(bits),
        Op::CvtU32U16 | Op::CvtU64U32 | Op::LowB32 | Op::LowB64 => first(bits),
        Op::AddS32 | Op::AddS64 | Op::SubS32 | Op::SubS64 | Op::NegS32 | Op::NegS64 => both(smear(bits)),
        Op::MulLoS32 | Op::MulWideU32 | Op::MulWideS32 | Op::CvtS32S16 | Op::CvtS64S32 => both(smear(bits)),
        Op::PackB32 | Op::PackB64 => [bits, bits >> (width() / 2), ALL, ALL, ALL],
        Op::HighB32 | Op::HighB64 => first(bits << width()),
        Op::ShlB16 | Op::ShlB32 | Op::ShlB64 => first(count().map_or(smear(bits), |count| bits >> count)),
        Op::ShrU16 | Op::ShrU32 | Op::ShrU64 => first(count().map_or(ALL, |count| bits << count)),
        Op::ShrS16 | Op::ShrS32 | Op::ShrS64 => first(count().map_or(ALL, |count| bits << count | 1 << (width() - 1))),
        Op::BfeU32 | Op::BfeS32 => match (count(), f.bits(node[2])) {
            (Some(start), Some(length @ 1..32)) => first(((1 << length) - 1) << start),
            _ => [ALL; 5],
        },
        Op::StU8 => only(Access::DATA, 0xff),
        Op::StU16 => only(Access::DATA, 0xffff),
        Op::ShflSyncIdxB32 => only(1, 31),
        Op::ShfRWrapB32 => only(2, 31),
        _ => [ALL; 5],
    }
}

/// Something simpler that agrees with a node in the given bits.
fn cheaper(f: &mut Builder, node: &Node, bits: u64) -> Option<Value> {
    let constant = f.bits(node[1]);
    let in_words = |f: &mut Builder, op: Op| {
        let mut words = [Value::ZERO; 2];
        for (word, &arg) in words.iter_mut().zip(node.args()) {
            *word = if f.ty(arg) == Type::B64 { f.op(Op::LowB64, &[arg]) } else { arg };
        }
        let low = f.op(op, &words[..node.args().len()]);
        Some(f.op(Op::CvtU64U32, &[low]))
    };
    match node.op {
        Op::AndB16 | Op::AndB32 | Op::AndB64 if bits & !constant? == 0 => Some(node[0]),
        Op::OrB16 | Op::OrB32 | Op::OrB64 | Op::XorB16 | Op::XorB32 | Op::XorB64 if bits & constant? == 0 => {
            Some(node[0])
        }
        Op::BfeS32 if constant == Some(0) && bits >> f.bits(node[2]).filter(|&length| length < 32)? == 0 => {
            Some(node[0])
        }
        Op::PackB32 | Op::CvtU32U16 | Op::CvtS32S16 if bits <= 0xffff => {
            f.operands(node[0], Op::LowB32).map(|[whole]| whole)
        }
        Op::AddS64 if bits <= WORD => in_words(f, Op::AddS32),
        Op::SubS64 if bits <= WORD => in_words(f, Op::SubS32),
        Op::NegS64 if bits <= WORD => in_words(f, Op::NegS32),
        Op::ShlB64 if bits <= WORD => in_words(f, Op::ShlB32),
        Op::MulWideU32 | Op::MulWideS32 if bits <= WORD => in_words(f, Op::MulLoS32),
        _ => None,
    }
}
