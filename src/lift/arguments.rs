//! What the HSA runtime hands a kernel: the dispatch packet and the argument block, built from PTX parameters and
//! special registers, and the user SGPRs that point to them.

use super::abi::{Shape, scratch_descriptor};
use super::{Refusal, Wave};
use crate::container::{Abi, Arg, ArgKind};
use crate::ir::{Node, Op, Parameter, Type, Value};

/// The dispatch packet comes first, and the argument block right after it.
const PACKET_SIZE: u32 = 64;
/// The most bytes of parameters that PTX allows.
const PARAMETER_LIMIT: u32 = 32764;
/// Scalar loads may be widened past the last argument.
const SLACK: u32 = 64;

pub fn user_sgprs(wave: &mut Wave<'_>, shape: &Shape, dynamic_lds: Value) -> Result<Vec<Value>, Refusal> {
    let kernel = wave.source.kernel;
    if kernel.kernarg_size > PARAMETER_LIMIT {
        return Err(Refusal::kernel(format!(
            "it has {} bytes of arguments, and PTX allows {PARAMETER_LIMIT}",
            kernel.kernarg_size
        )));
    }
    wave.frame.arguments =
        vec![Value::ZERO; (PACKET_SIZE + kernel.kernarg_size + SLACK).next_multiple_of(16) as usize / 4];
    let packet = wave.op(Op::Arguments, &[]);
    let block = wave.with(Op::AddS64, packet, PACKET_SIZE.into());
    dispatch_packet(wave, shape, dynamic_lds, block);
    for arg in &kernel.args {
        match &arg.kind {
            ArgKind::Hidden(name) => {
                let value = hidden(wave, shape, dynamic_lds, name);
                put(wave, PACKET_SIZE + arg.offset, value);
            }
            _ => explicit(wave, arg),
        }
    }

    if let Abi::Raw { guest_bits } = kernel.abi {
        let mut words = wave.frame.arguments[PACKET_SIZE as usize / 4..][..kernel.kernarg_size as usize / 4].to_vec();
        if let Some(bits) = guest_bits {
            let base = wave.op(Op::PackB64, words.drain(..2).as_slice());
            wave.memory.guest = Some((base, u64::MAX >> (64 - bits)));
        }
        return Ok(words);
    }
    let [packet, block] =
        [packet, block].map(|address| [Op::LowB64, Op::HighB64].map(|half| wave.op(half, &[address])));
    let (descriptor, none, scratch_size) =
        (scratch_descriptor(wave), [Value::ZERO; 2], [wave.word(kernel.descriptor.scratch_size)]);
    // In the order of their bits. There is no queue, dispatch id or flat scratch address to give.
    let groups: [&[Value]; 7] = [&descriptor, &packet, &none, &block, &none, &none, &scratch_size];
    let enabled = groups.into_iter().enumerate().filter(|(bit, _)| kernel.descriptor.properties >> bit & 1 != 0);
    Ok(enabled.flat_map(|(_, group)| group).copied().collect())
}

/// Puts a value, zero-extended to words, at a byte offset. What it covers is still zero.
fn put(wave: &mut Wave<'_>, offset: u32, value: Value) {
    if wave.ty(value) == Type::B64 {
        for (half, step) in [(Op::LowB64, 0), (Op::HighB64, 4)] {
            let word = wave.op(half, &[value]);
            put(wave, offset + step, word);
        }
        return;
    }
    let (index, shift) = (offset as usize / 4, u64::from(offset % 4 * 8));
    let spill = if shift == 0 { Value::ZERO } else { wave.with(Op::ShrU32, value, 32 - shift) };
    for (index, part) in [(index, wave.with(Op::ShlB32, value, shift)), (index + 1, spill)] {
        let old = wave.frame.arguments[index];
        wave.frame.arguments[index] = wave.op(Op::OrB32, &[old, part]);
    }
}

fn explicit(wave: &mut Wave<'_>, arg: &Arg) {
    let align = 1 << (arg.offset | arg.size | 16).trailing_zeros();
    let is_pointer = arg.kind == ArgKind::Buffer;
    let points_to = if is_pointer { wave.source.options.align } else { 1 };
    let parameter = Parameter { offset: PACKET_SIZE + arg.offset, size: arg.size, align, points_to, is_pointer };
    let index = wave.frame.params.len();
    wave.frame.params.push(parameter);
    let piece = parameter.piece();
    for offset in (0..arg.size).step_by(piece as usize) {
        let ty = if piece == 8 { Type::B64 } else { Type::B32 };
        let value = wave.add(Node::new(Op::Param, ty, Parameter::place(index, offset), &[]));
        put(wave, PACKET_SIZE + arg.offset + offset, value);
    }
}

/// What the runtime would supply. Its services (printf, the heap, grid synchronization) are null, and fail the launch if used.
fn hidden(wave: &mut Wave<'_>, shape: &Shape, dynamic_lds: Value, name: &str) -> Value {
    let axis = ["_x", "_y", "_z"].iter().position(|suffix| name.ends_with(suffix));
    match (axis, name) {
        (Some(axis), _) if name.starts_with("block_count") => shape.grid[axis],
        (Some(axis), _) if name.starts_with("group_size") => shape.block[axis],
        (Some(axis), _) if name.starts_with("remainder") => shape.remainder[axis],
        (_, "grid_dims") => wave.word(3),
        (_, "dynamic_lds_size") => dynamic_lds,
        (_, "private_base" | "shared_base") => wave.aperture(Value::truth(name == "private_base")),
        _ => Value::ZERO,
    }
}

/// Fills an `hsa_kernel_dispatch_packet_t`.
fn dispatch_packet(wave: &mut Wave<'_>, shape: &Shape, dynamic_lds: Value, arguments: Value) {
    const KERNEL_DISPATCH: u32 = 2;
    const DIMENSIONS: u32 = 3;
    let descriptor = wave.source.kernel.descriptor;
    let header = wave.word(DIMENSIONS << 16 | KERNEL_DISPATCH);
    put(wave, 0, header);
    for (axis, (&size, &count)) in (0..).zip(shape.block.iter().zip(&shape.grid)) {
        put(wave, 4 + 2 * axis, size);
        let items = wave.op(Op::MulLoS32, &[count, size]);
        let items = wave.op(Op::AddS32, &[items, shape.remainder[axis as usize]]);
        put(wave, 12 + 4 * axis, items);
    }
    let (scratch, lds) =
        (wave.word(descriptor.scratch_size), wave.with(Op::AddS32, dynamic_lds, descriptor.lds_size.into()));
    for (offset, value) in [(24, scratch), (28, lds), (40, arguments)] {
        put(wave, offset, value);
    }
}
