//! The primitives through which templates and rules ask about the function being built. Each gives a constant, and a
//! test gives `false` where it does not know.

use super::{Builder, Class, Op, Traits, Type, Value};

/// How many definitions a test may look through.
const REACH: u32 = 24;

impl Builder {
    /// The NVIDIA target.
    pub fn sm(&mut self) -> Value {
        let sm = self.frame.sm;
        self.word(sm)
    }

    /// The wave's MODE register. Unlike the rest, it need not be a constant.
    pub fn mode(&self) -> Value {
        self.mode
    }

    pub fn same(&self, a: Value, b: Value) -> Value {
        Value::truth(a == b)
    }

    /// Whether two words look like the halves of one 64-bit value. A wrong guess costs only speed.
    pub fn are_halves(&self, low: Value, high: Value) -> Value {
        let (mut low, mut high) = (low, high);
        for _ in 0..REACH {
            let (Some(a), Some(b)) = (self.node(low), self.node(high)) else { break };
            return Value::truth(match (a.op, b.op) {
                (Op::SelpB32, Op::SelpB32) if a[2] == b[2] => {
                    (low, high) = (a[0], b[0]);
                    continue;
                }
                (Op::LowB64, Op::HighB64) | (Op::Extract, Op::Extract) => a[0] == b[0],
                (Op::Phi, Op::Phi) => a.block() == b.block(),
                (Op::Param, Op::Param) => true,
                (_, Op::Upper) => b[1] == low,
                (_, Op::ShrS32) => b[0] == low,
                _ => false,
            });
        }
        Value::truth(low.is_constant() && high.is_constant())
    }

    /// Whether a float was converted from an integer, or put together from the halves of one.
    pub fn looks_whole(&self, value: Value) -> Value {
        // In lockstep, a write under another EXEC is still inside its select.
        let written = |value| self.operands(value, Op::SelpB32).map_or(value, |[new, _, _]| new);
        let is = |value, ops: [Op; 2]| self.node(written(value)).filter(|node| ops.contains(&node.op));
        let converted = |&value: &Value| is(value, [Op::CvtF32U32, Op::CvtF32S32]).is_some();
        let summed = is(value, [Op::FmaF32, Op::AddF32]).is_some_and(|sum| sum.args().iter().any(converted));
        Value::truth(converted(&value) || summed)
    }

    /// Whether a float is known not to be a signalling NaN. Arithmetic never gives one.
    pub fn never_signals(&self, value: Value) -> Value {
        let (mut pending, mut seen) = (vec![value], Vec::new());
        while let Some(value) = pending.pop() {
            let quiet = match self.node(value) {
                _ if seen.contains(&value) => true,
                _ if seen.len() as u32 == REACH => false,
                None => self.bits(value).is_some_and(|bits| !signals(self.ty(value), bits)),
                Some(node) => {
                    let through = match node.op {
                        Op::Phi => self.inputs(value),
                        Op::NegateF16 | Op::NegateF32 | Op::NegateF64 => node.args(),
                        Op::MagnitudeF16 | Op::MagnitudeF32 | Op::MagnitudeF64 => node.args(),
                        op if op.is_select() => &node.args()[..2],
                        _ => &[],
                    };
                    pending.extend(through.iter().take(REACH as usize));
                    let arithmetic = node.op.info().result.class == Class::Float
                        && !node.op.is(Traits::ACCESS)
                        && !node.op.is(Traits::LATE);
                    arithmetic || (1..=REACH as usize).contains(&through.len())
                }
            };
            if !quiet {
                return Value::FALSE;
            }
            seen.push(value);
        }
        Value::TRUE
    }
}

fn signals(ty: Type, bits: u64) -> bool {
    let mantissa = match ty {
        Type::B16 => 10,
        Type::B32 => 23,
        _ => 52,
    };
    let infinity = ty.mask() >> 1 >> mantissa << mantissa;
    (infinity + 1..infinity + (1 << (mantissa - 1))).contains(&(bits & ty.mask() >> 1))
}
