//! An address as a sum of multiples of other values. Only its low bits are described, so widening and wrapping do not
//! matter.

use smallvec::SmallVec;

use super::ranges::Ranges;
use crate::ir::{Function, Op, Value};

/// How many nodes one sum may look through, and how many additions may make up a loop's step.
const FUEL: u32 = 48;
const STEP_DEPTH: u32 = 3;

/// The value is congruent to the sum of its parts, modulo two to the power of `bits`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    /// Values in order, each with its factor.
    pub terms: SmallVec<[(Value, u32); 4]>,
    /// The factors of the thread's index in x, y and z.
    pub thread: [u32; 3],
    pub constant: u32,
    /// Loops step it by multiples of the modulus.
    pub bits: u32,
    /// The same, of only the steps that are constants.
    pub constant_step_bits: u32,
}

struct Walk<'a> {
    f: &'a Function,
    ranges: &'a Ranges,
    sum: Sum,
    fuel: u32,
}

impl Sum {
    pub fn of(f: &Function, ranges: &Ranges, value: Value) -> Self {
        let mut walk =
            Walk { f, ranges, sum: Self { bits: 32, constant_step_bits: 32, ..Self::default() }, fuel: FUEL };
        walk.add(value, 1);
        walk.sum.terms.sort_unstable();
        walk.sum
    }

    /// How many low bits are zero in all the parts that are known. It is no use hoping for more.
    pub fn likely_zeros(&self) -> u32 {
        let known = self.thread.iter().fold(self.constant, |bits, factor| bits | factor);
        known.trailing_zeros().min(self.constant_step_bits)
    }
}

impl Walk<'_> {
    fn add(&mut self, value: Value, factor: u32) {
        let f = self.f;
        if let Some(bits) = f.bits(value) {
            self.sum.constant = self.sum.constant.wrapping_add(factor.wrapping_mul(bits as u32));
            return;
        }
        let (node, constant) = (&f[value], f.bits(f[value][1]));
        self.fuel = self.fuel.saturating_sub(1);
        match (node.op, constant) {
            _ if self.fuel == 0 => self.term(value, factor),
            (Op::AddS32 | Op::AddS64, _) => node.args().iter().for_each(|&arg| self.add(arg, factor)),
            (Op::OrB32, _) if self.ranges.get(f, node[0]).ones & self.ranges.get(f, node[1]).ones == 0 => {
                node.args().iter().for_each(|&arg| self.add(arg, factor));
            }
            (Op::SubS32 | Op::SubS64, _) => {
                self.add(node[0], factor);
                self.add(node[1], factor.wrapping_neg());
            }
            (Op::ShlB32 | Op::ShlB64, Some(count @ 0..32)) => self.add(node[0], factor << count),
            (Op::MulLoS32 | Op::MulWideU32 | Op::MulWideS32, Some(by)) => {
                self.add(node[0], factor.wrapping_mul(by as u32));
            }
            (Op::CvtU64U32 | Op::CvtS64S32 | Op::LowB64 | Op::PackB64, _) => self.add(node[0], factor),
            (Op::TidX | Op::TidY | Op::TidZ, _) => {
                let axis = &mut self.sum.thread[node.op as usize - Op::TidX as usize];
                *axis = axis.wrapping_add(factor);
            }
            (Op::Phi, _)
                if let [first, next] = *f.inputs(value)
                    && f.blocks[node.block()].preds[0] < node.block()
                    && let Some((any, constant)) = self.step_zeros(next, value, STEP_DEPTH) =>
            {
                self.sum.bits = self.sum.bits.min(any + factor.trailing_zeros());
                self.sum.constant_step_bits = self.sum.constant_step_bits.min(constant + factor.trailing_zeros());
                self.add(first, factor);
            }
            _ => self.term(value, factor),
        }
    }

    fn term(&mut self, value: Value, factor: u32) {
        match self.sum.terms.iter_mut().find(|term| term.0 == value) {
            Some(term) => term.1 = term.1.wrapping_add(factor),
            None => self.sum.terms.push((value, factor)),
        }
    }

    /// If `value` is `phi` plus steps: the low bits that are zero in all of them, and in those that are constants.
    fn step_zeros(&self, value: Value, phi: Value, depth: u32) -> Option<(u32, u32)> {
        if value == phi {
            return Some((32, 32));
        }
        let node = self.f.node(value).filter(|node| depth > 0 && matches!(node.op, Op::AddS32 | Op::AddS64))?;
        (0..2).find_map(|side| {
            let ((any, constant), step) = (self.step_zeros(node[side], phi, depth - 1)?, node[1 - side]);
            let zeros = self.ranges.get(self.f, step).zeros();
            Some((any.min(zeros), if step.is_constant() { constant.min(zeros) } else { constant }))
        })
    }
}
