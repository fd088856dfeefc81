//! Where arithmetic reads a float whose sign bit was flipped or cleared, uses PTX's `neg` and `abs` for that. They cost
//! nothing there, and the NaN bits that they may change are lost in the arithmetic anyway.

use crate::ir::{Builder, Op, Traits, Type, Value};

#[inline]
pub fn fold_in(f: &mut Builder, value: Value) {
    let op = f[value].op;
    for index in op.floats().filter(|_| !op.is(Traits::ACCESS)) {
        if f.node(f[value][index]).is_some_and(|node| node[1].is_constant()) {
            f[value][index] = arithmetic(f, f[value][index], 2);
        }
    }
}

fn arithmetic(f: &mut Builder, value: Value, depth: u32) -> Value {
    let Some(&node) = f.node(value).filter(|_| depth > 0) else { return value };
    let [neg, abs] = match node.ty {
        Type::B16 => [Op::NegF16, Op::AbsF16],
        Type::B32 => [Op::NegF32, Op::AbsF32],
        _ => [Op::NegF64, Op::AbsF64],
    };
    let magnitude = node.ty.mask() >> 1;
    let op = match node.op {
        Op::XorB16 | Op::XorB32 | Op::XorB64 if f.bits(node[1]) == Some(magnitude + 1) => neg,
        Op::AndB16 | Op::AndB32 | Op::AndB64 if f.bits(node[1]) == Some(magnitude) => abs,
        _ => return value,
    };
    let inner = arithmetic(f, node[0], depth - 1);
    f.op(op, &[inner])
}
