//! Takes a launch and says which of NVIDIA's limits it passes, if any.

use super::program::Program;
use crate::device::Dispatch;
use crate::ptx::syntax::{Function, Outline};

pub const NEWEST_SM: u32 = 120;
/// How many multiprocessors hold resident blocks.
pub const MULTIPROCESSORS: u32 = 64;
/// What one of them holds at once.
pub const RESIDENT_THREADS: u32 = 2048;
pub const RESIDENT_BLOCKS: u32 = 16;
pub const SHARED_BYTES: u32 = 99 << 10;
/// The local memory of one thread.
pub const LOCAL_BYTES: u32 = 512 << 10;
pub const STATIC_SHARED_BYTES: u32 = 48 << 10;
const BLOCK: [u32; 3] = [1024, 1024, 64];
const GRID: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];

/// The shared memory that a block may opt in to.
fn shared_bytes(sm: u32) -> u64 {
    1024 * match sm {
        ..80 => 64,
        80 | 87 => 163,
        90..120 => 227,
        _ => 99,
    }
}

fn volume(extents: [u32; 3]) -> u128 {
    extents.into_iter().map(u128::from).product()
}

pub fn check(module: &Outline, entry: &Function, program: &Program, dispatch: &Dispatch<'_>) -> Result<(), String> {
    let Dispatch { grid, block, entry: name, .. } = *dispatch;
    for (what, extents, limits) in [("grid", grid, GRID), ("block", block, BLOCK)] {
        if extents.into_iter().zip(limits).any(|(extent, limit)| !(1..=limit).contains(&extent)) {
            return Err(format!("a {what} of {extents:?} is outside the limits of [1, 1, 1] to {limits:?}"));
        }
    }
    if volume(block) > 1024 {
        return Err(format!("a block of {block:?} has more than 1024 threads"));
    }
    if let Some(required) = entry.reqntid.filter(|&required| required != block) {
        return Err(format!("`{name}` has `.reqntid` {required:?}, but the block is {block:?}"));
    }
    if let Some(most) = entry.maxntid.filter(|&most| volume(most) < volume(block)) {
        return Err(format!("`{name}` has `.maxntid` {most:?}, but the block is {block:?}"));
    }
    let (shared, limit) = (program.shared_bytes(dispatch.shared), shared_bytes(module.sm));
    if shared > limit {
        return Err(format!("`{name}` needs {shared} bytes of shared memory, and sm_{} has {limit}", module.sm));
    }
    let params = entry.params.iter().fold(0u64, |at, p| at.next_multiple_of(p.align.into()) + u64::from(p.size));
    let limit = if module.version < (8, 1) { 4352 } else { 32_764 };
    if params > limit {
        return Err(format!("`{name}` has {params} bytes of parameters, and its PTX version allows {limit}"));
    }
    Ok(())
}
