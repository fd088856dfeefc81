//! What surrounds a function's code: its parameters, its memory, and the promises about its launch.

use super::{Signature, Value};
use crate::Observers;

#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// Its offset from the address `arguments`.
    pub offset: u32,
    pub size: u32,
    /// The alignment of the parameter itself, and the promised one of what it points to.
    pub align: u32,
    pub points_to: u32,
    pub is_pointer: bool,
}

impl Parameter {
    /// How many of its bytes one `param` node reads.
    pub fn piece(&self) -> u32 {
        self.align.min(8)
    }

    /// The attribute of the `param` node that reads parameter `index` at `offset`, and those two back from it.
    pub fn place(index: usize, offset: u32) -> u32 {
        offset << 16 | index as u32
    }

    pub fn locate(place: u32) -> (usize, u32) {
        (place as usize & 0xffff, place >> 16)
    }
}

#[derive(Clone, Default)]
pub struct Frame {
    pub sm: u32,
    /// Whether each thread holds two lanes of a wave64.
    pub wave64: bool,
    /// Whether only a write that is atomic or marked as strong can complete a release beyond its compute unit.
    pub scoped: bool,
    /// Whether a workgroup runs on one compute unit, whose waves see each other's global accesses in order.
    pub cu_mode: bool,
    pub observers: Observers,
    pub params: Vec<Parameter>,
    /// The words at the address `arguments`, all computed in the entry block.
    pub arguments: Vec<Value>,
    /// The CUDA block, if it is fixed, and the most threads that it may have.
    pub block: Option<[u32; 3]>,
    pub max_threads: u32,
    /// Whether it checks that the block, which is not fixed, is a multiple of 32 threads.
    pub whole_warps: bool,
    /// Static shared and local memory, in bytes.
    pub shared: u32,
    pub local: u32,
    /// Whether each pointer parameter has a buffer to itself.
    pub disjoint: bool,
    /// Whether this function is a kernel's outlined callees, and not the kernel.
    pub is_callee: bool,
    /// The registers that cross each `call`. The kernel and its callees have the same.
    pub signature: Signature,
}

impl Frame {
    /// The most local memory that NVIDIA gives a thread.
    pub const LOCAL_LIMIT: u32 = 512 << 10;

    /// Whether a thread's index in x has its lane's number in the low five bits, and the rest is its warp's.
    pub fn rows_are_warps(&self) -> bool {
        self.block.is_some_and(|[x, y, z]| x % 32 == 0 || y * z == 1)
    }
}
