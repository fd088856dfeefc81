//! The state in which the hardware starts a wave, made from what CUDA gives a thread.

use super::memory::{ADD_LANE, SIZES};
use super::registers::state_slot;
use super::{Plan, Refusal, Wave, arguments};
use crate::ir::{Frame, Node, Op, Parameter, Type, Value};
use crate::rdna::code;
use crate::rdna::tables::{Feature, State};

/// The most shared memory that a kernel may declare. More must be asked for at the launch.
const STATIC_SHARED_LIMIT: u32 = 48 << 10;
const LDS_LIMIT: u32 = 64 << 10;
/// NVIDIA's limit on the depth of a block.
const BLOCK_DEPTH_LIMIT: u32 = 64;

pub struct Launch {
    pub cuda_block: Option<[u32; 3]>,
    pub extra_shared: u32,
    /// Whether this warp has no wave to run.
    pub idle: Value,
}

/// The launch's dimensions, in AMD's terms.
pub struct Shape {
    /// The size of a full workgroup.
    pub block: [Value; 3],
    /// The number of full workgroups.
    pub grid: [Value; 3],
    /// The size of the partial workgroup that follows those, or 0.
    pub remainder: [Value; 3],
    /// With a dynamic shape: the id of the workgroup that CUDA's first block runs.
    first_group: Option<[Value; 3]>,
}

impl Shape {
    /// A dynamic shape is the last parameter, which has the four fields in order. `device::shape` encodes it.
    /// It is no part of AMD's argument block, so its offset lies beyond any.
    const PARAMETER: Parameter = Parameter { offset: 1 << 30, size: 48, align: 4, points_to: 1, is_pointer: false };

    fn load(wave: &mut Wave<'_>) -> Self {
        let kernel = wave.source.kernel;
        if kernel.dynamic_shape {
            let index = kernel.explicit_args().count();
            let [block, grid, remainder, first_group] = [0, 12, 24, 36].map(|field| {
                [0, 4, 8]
                    .map(|axis| wave.add(Node::new(Op::Param, Type::B32, Parameter::place(index, field + axis), &[])))
            });
            return Self { block, grid, remainder, first_group: Some(first_group) };
        }
        let block = match wave.source.options.block {
            Some(block) => block.map(|size| wave.word(size)),
            None => [Op::NtidX, Op::NtidY, Op::NtidZ].map(|op| wave.op(op, &[])),
        };
        let grid = [Op::NctaidX, Op::NctaidY, Op::NctaidZ].map(|op| wave.op(op, &[]));
        Self { block, grid, remainder: [Value::ZERO; 3], first_group: None }
    }

    fn get_group_id(&self, wave: &mut Wave<'_>, axis: usize) -> Value {
        let id = wave.op([Op::CtaidX, Op::CtaidY, Op::CtaidZ][axis], &[]);
        self.first_group.map_or(id, |first| wave.op(Op::AddS32, &[id, first[axis]]))
    }

    /// The size of this workgroup, which may be partial.
    fn get_group_size(&self, wave: &mut Wave<'_>) -> [Value; 3] {
        if self.first_group.is_none() {
            return self.block;
        }
        [0, 1, 2].map(|axis| {
            let id = self.get_group_id(wave, axis);
            let is_full = wave.op(Op::SetpLtU32, &[id, self.grid[axis]]);
            wave.select(is_full, self.block[axis], self.remainder[axis])
        })
    }
}

pub fn enter(wave: &mut Wave<'_>, plan: Plan) -> Result<Launch, Refusal> {
    let shape = Shape::load(wave);
    let block = shape.get_group_size(wave);
    let size = wave.op(Op::MulLoS32, &[block[0], block[1]]);
    let size = wave.op(Op::MulLoS32, &[size, block[2]]);

    wave.group_size = size;
    let (cuda_block, idle) = lanes(wave, plan, block, size);
    let (extra_shared, dynamic_lds) = lds(wave)?;
    scratch(wave)?;
    mode(wave)?;
    let user = arguments::user_sgprs(wave, &shape, dynamic_lds)?;
    wave.frame.params.extend(shape.first_group.map(|_| Shape::PARAMETER));
    sgprs(wave, &shape, user);
    Ok(Launch { cuda_block, extra_shared, idle })
}

/// Sets EXEC and the work-item ids. Gives the CUDA block, if it is not the workgroup's, and whether the warp is idle.
fn lanes(wave: &mut Wave<'_>, plan: Plan, block: [Value; 3], size: Value) -> (Option<[u32; 3]>, Value) {
    let (promised, halves) = (wave.source.options.block, wave.file.halves as u32);
    let flat_block = promised.and_then(|[x, y, z]| {
        let threads = (x * y * z).div_ceil(32 * halves) * 32;
        let pads = plan.whole_waves && threads != x * y * z;
        (pads || halves == 2 || z > BLOCK_DEPTH_LIMIT).then_some([threads, 1, 1])
    });
    let cuda_block = flat_block.or(promised);
    wave.frame.block = cuda_block;
    // With a dynamic shape, the CUDA block is one row, with a warp for each wave of a full workgroup.
    let dynamic = wave.source.kernel.dynamic_shape;
    let max_items = wave.source.kernel.max_block_size.clamp(1, 1024);
    let max_threads = if dynamic { max_items.div_ceil(32 * halves) * 32 } else { max_items };
    wave.frame.max_threads = cuda_block.map_or(max_threads, |block| block.iter().product());

    let ops = [Op::TidX, Op::TidY, Op::TidZ];
    let thread_ids: [Value; 3] = std::array::from_fn(|axis| match cuda_block {
        Some(block) if block[axis] == 1 => Value::ZERO,
        None if dynamic && axis > 0 => Value::ZERO,
        _ => wave.op(ops[axis], &[]),
    });
    let thread = [1, 0].into_iter().fold(thread_ids[2], |outer, axis| {
        let rows = wave.op(Op::MulLoS32, &[outer, block[axis]]);
        wave.op(Op::AddS32, &[rows, thread_ids[axis]])
    });
    wave.index = wave.with(Op::ShrU32, thread, 5);

    let exists = match cuda_block {
        Some([x, y, z]) if x * y * z % 32 == 0 => Value::TRUE,
        None if plan.whole_waves || dynamic => {
            wave.require_whole_warps();
            Value::TRUE
        }
        _ => wave.op(Op::Launched, &[]),
    };
    let renumbered = flat_block.is_some() || halves == 2 || dynamic;
    let full = promised.is_some_and(|[x, y, z]| x * y * z % (32 * halves) == 0);
    let earlier_halves = if halves == 2 { wave.with(Op::AndB32, thread, !31) } else { Value::ZERO };
    for half in 0..wave.file.halves {
        let item = wave.op(Op::AddS32, &[thread, earlier_halves]);
        let item = wave.with(Op::AddS32, item, 32 * half as u64);
        let inside = if renumbered && !full { wave.op(Op::SetpLtU32, &[item, size]) } else { Value::TRUE };
        let active = wave.and(exists, inside);
        let exec = if active == Value::TRUE { wave.word(u32::MAX) } else { wave.op(Op::VoteSyncBallotB32, &[active]) };
        wave.registers.values[state_slot(State::ExecLo) + half] = exec;

        let ids = if renumbered { unflatten(wave, item, block) } else { thread_ids };
        let enabled = (wave.source.kernel.descriptor.rsrc2 >> 11 & 3) as usize + 1;
        for (axis, id) in ids.into_iter().enumerate().take(enabled) {
            let (register, shift) = if wave.has(Feature::PackedIds) { (0, 10 * axis as u64) } else { (axis, 0) };
            let (slot, id) = (wave.file.vector(register, half), wave.with(Op::ShlB32, id, shift));
            let earlier = wave.registers.values[slot];
            wave.registers.values[slot] = wave.op(Op::OrB32, &[earlier, id]);
        }
    }
    // With no promise, a wave64 kernel is launched with a thread for each lane, which is twice as many as it uses.
    // A partial workgroup may also have fewer waves than its block has warps.
    let idle = if halves == 2 && promised.is_none() || dynamic {
        let first = wave.with(Op::AndB32, thread, !31);
        let first = wave.with(Op::ShlB32, first, (halves - 1).into());
        wave.op(Op::SetpGeU32, &[first, size])
    } else {
        Value::FALSE
    };
    (flat_block.filter(|&block| Some(block) != promised), idle)
}

fn unflatten(wave: &mut Wave<'_>, item: Value, block: [Value; 3]) -> [Value; 3] {
    let one = wave.word(1);
    if block[1..] == [one, one] {
        return [item, Value::ZERO, Value::ZERO];
    }
    let row = wave.op(Op::DivU32, &[item, block[0]]);
    [
        wave.op(Op::RemU32, &[item, block[0]]),
        wave.op(Op::RemU32, &[row, block[1]]),
        wave.op(Op::DivU32, &[row, block[1]]),
    ]
}

/// Places LDS in shared memory. Gives how much dynamic shared memory stands in for static LDS, and the dynamic LDS.
fn lds(wave: &mut Wave<'_>) -> Result<(u32, Value), Refusal> {
    let promised = wave.source.options.dynamic_lds;
    let known = wave.source.kernel.descriptor.lds_size.saturating_add(promised.unwrap_or(0));
    if known > LDS_LIMIT {
        return Err(Refusal::kernel(format!(
            "it asks for {known} bytes of LDS, and a workgroup has at most {LDS_LIMIT}"
        )));
    }
    // The hardware checks against what it allocated, which is whole granules.
    let known = known.next_multiple_of(if wave.has(Feature::CoarseLds) { 1024 } else { 512 });
    let (declared, extra) = if known <= STATIC_SHARED_LIMIT { (known, 0) } else { (0, known) };
    wave.frame.shared = declared;

    let given = wave.op(Op::DynamicShared, &[]);
    if extra > 0 {
        let lacking = wave.with(Op::SetpLtU32, given, extra.into());
        wave.trap_if(lacking);
    }
    let dynamic = if promised.is_some() { Value::ZERO } else { wave.with(Op::SubS32, given, extra.into()) };
    // Dynamic shared memory follows the static, so the two are one range.
    wave.memory.lds_base = wave.op(Op::LdsBase, &[]);
    let limit = wave.with(Op::AddS32, dynamic, known.into());
    wave.memory.lds_ends = SIZES.map(|size| {
        let limit = if known >= size { limit } else { wave.with(Op::MaxU32, limit, (size - 1).into()) };
        wave.with(Op::SubS32, limit, (size - 1).into())
    });
    Ok((extra, promised.map_or(dynamic, |bytes| wave.word(bytes))))
}

fn scratch(wave: &mut Wave<'_>) -> Result<(), Refusal> {
    let kernel = wave.source.kernel;
    let size = kernel.descriptor.scratch_size.saturating_add(kernel.stack.unwrap_or(0));
    let limit = Frame::LOCAL_LIMIT / wave.file.halves as u32;
    if size > limit {
        return Err(Refusal::kernel(format!("it asks for {size} bytes of scratch a lane, and NVIDIA has {limit}")));
    }
    // The check is on where an access starts, so the widest must still fit after it.
    wave.memory.scratch_stride = (size + kernel.stack.map_or(0, |_| 16)).next_multiple_of(16);
    wave.frame.local = wave.memory.scratch_stride * wave.file.halves as u32;
    wave.memory.scratch_limit = kernel.stack.map(|_| size);
    wave.memory.scratch_base = wave.op(Op::ScratchBase, &[]);
    let enabled = (u32::from(kernel.descriptor.properties) | kernel.descriptor.rsrc2) & 1 != 0;
    wave.memory.has_scratch = enabled && !wave.has(Feature::FlatScratch);
    Ok(())
}

/// The descriptor of a wave's scratch. The buffer rows need only recognise it.
pub fn scratch_descriptor(wave: &mut Wave<'_>) -> [Value; 4] {
    const SWIZZLED: u32 = 1 << 31;
    [0, SWIZZLED, u32::MAX, ADD_LANE].map(|word| wave.word(word))
}

fn mode(wave: &mut Wave<'_>) -> Result<(), Refusal> {
    let rsrc1 = wave.source.kernel.descriptor.rsrc1;
    if rsrc1 >> 26 & 1 != 0 {
        return Err(Refusal::kernel("it clamps f16 overflow (FP16_OVFL), which PTX cannot"));
    }
    let (dx10_clamp, ieee) = if wave.has(Feature::FixedNans) { (1, 0) } else { (rsrc1 >> 21 & 1, rsrc1 >> 23 & 1) };
    (wave.frame.scoped, wave.frame.cu_mode) = (wave.has(Feature::Scopes), rsrc1 >> 29 & 1 == 0);
    let parts = [
        (State::RoundMode, rsrc1 >> 12 & 0xf),
        (State::DenormMode, rsrc1 >> 12 & 0xf0),
        (State::OtherMode, dx10_clamp << 8 | ieee << 9),
    ];
    for (state, bits) in parts {
        wave.registers.values[state_slot(state)] = wave.word(bits);
    }
    Ok(())
}

/// TTMP9 has the workgroup's x, TTMP7 its y and z, and TTMP8 the wave's index and a bit that says TTMP7 is set.
fn ttmps(wave: &mut Wave<'_>, shape: &Shape, has_y: bool, has_z: bool) {
    let ([x, y, z], index) = ([0, 1, 2].map(|axis| shape.get_group_id(wave, axis)), wave.index);
    // Code that did not ask for z reads y without masking it away.
    let z = if has_z { z } else { Value::ZERO };
    let (z, index) = (wave.with(Op::ShlB32, z, 16), wave.with(Op::ShlB32, index, 25));
    let values = [wave.op(Op::OrB32, &[y, z]), wave.with(Op::OrB32, index, u64::from(has_y || has_z) << 30), x];
    wave.registers.values[usize::from(code::TTMP) + 7..][..3].copy_from_slice(&values);
}

/// Sets the user SGPRs, and after them the system SGPRs that `COMPUTE_PGM_RSRC2` enables.
fn sgprs(wave: &mut Wave<'_>, shape: &Shape, mut values: Vec<Value>) {
    let rsrc2 = wave.source.kernel.descriptor.rsrc2;
    values.resize((rsrc2 >> 1 & 31) as usize, Value::ZERO);
    if wave.has(Feature::IdsInTtmp) {
        ttmps(wave, shape, rsrc2 >> 8 & 1 != 0, rsrc2 >> 9 & 1 != 0);
    } else {
        values.extend((0..3).filter(|axis| rsrc2 >> (7 + axis) & 1 != 0).map(|axis| shape.get_group_id(wave, axis)));
    }
    if rsrc2 >> 10 & 1 != 0 {
        // The number of waves, and this one's index as the ordered-append term. Some add it again, or a bit for the first.
        let (count, index) = (wave.wave_count(), wave.index);
        let places = 1 << 6 | u64::from(wave.has(Feature::WaveIdInSize)) << 20;
        let (indices, is_first) = (wave.with(Op::MulLoS32, index, places), wave.with(Op::SetpEqB32, index, 0));
        let top = if wave.has(Feature::IdsInTtmp) { Value::ZERO } else { wave.word(1 << 31) };
        let first = wave.select(is_first, top, Value::ZERO);
        let word = wave.op(Op::OrB32, &[indices, first]);
        values.push(wave.op(Op::OrB32, &[word, count]));
    }
    // The wave's offset into scratch would come next, and is 0 like every register that is not set.
    wave.registers.values[..values.len()].copy_from_slice(&values);
}
