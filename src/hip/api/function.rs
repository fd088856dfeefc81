//! A kernel's attributes and occupancy. Both describe its translation, which the question may cause.

use std::ffi::c_int;

use rdna2ptx::device::{Occupancy, Request};

use super::properties::{capability, lds_limit};
use crate::error::{Result, require};
use crate::foreign::Out;
use crate::handles::Handle;
use crate::loaded::{self, Function};
use crate::status::Status;
use crate::{lock, runtime, target};

/// `hipFuncAttributes`.
#[derive(Default)]
#[repr(C)]
pub struct Attributes {
    binary_version: c_int,
    cache_mode: c_int,
    const_bytes: usize,
    local_bytes: usize,
    max_dynamic_shared: c_int,
    max_threads: c_int,
    registers: c_int,
    preferred_carveout: c_int,
    ptx_version: c_int,
    shared_bytes: usize,
}

impl Function {
    fn max_threads(&self) -> u32 {
        self.kernel.required_block.map_or(self.kernel.max_block_size, |block| block.iter().product())
    }

    fn max_dynamic_lds(&self) -> Result<u32> {
        Ok(lds_limit(runtime::get()?.queues.limits()).saturating_sub(self.kernel.descriptor.lds_size))
    }

    /// A launch that cannot be made has no blocks.
    fn occupancy(&self, threads: u32, shared: usize) -> Result<Occupancy> {
        let block = self.kernel.required_block.unwrap_or([threads, 1, 1]);
        if threads > self.max_threads()
            || block.iter().product::<u32>() != threads
            || shared > self.max_dynamic_lds()? as usize
        {
            return Ok(Occupancy::default());
        }
        let request = Request { kernel: &self.kernel.name, grid: [1; 3], block, shared: shared as u32, args: &[] };
        Ok(lock(&runtime::get()?.launcher).occupancy(self.program, &request)?)
    }
}

pub fn attributes(function: Handle) -> Result<Attributes> {
    let ((major, minor), mut loaded) = (capability(target::tell()?), loaded::get()?);
    let function = loaded.function(function)?;
    Ok(Attributes {
        binary_version: 10 * major + minor,
        ptx_version: 10 * major + minor,
        local_bytes: function.kernel.descriptor.scratch_size as usize,
        max_dynamic_shared: function.max_dynamic_lds()? as c_int,
        max_threads: function.max_threads() as c_int,
        registers: function.occupancy(function.max_threads(), 0)?.registers as c_int,
        shared_bytes: function.kernel.descriptor.lds_size as usize,
        ..Attributes::default()
    })
}

/// One `hipFunction_attribute`.
pub fn attribute(function: Handle, which: c_int) -> Result<c_int> {
    let all = attributes(function)?;
    let [shared, constant, local] = [all.shared_bytes, all.const_bytes, all.local_bytes].map(|size| size as c_int);
    let Attributes { max_threads, registers, ptx_version, binary_version, cache_mode, .. } = all;
    let (dynamic, carveout) = (all.max_dynamic_shared, all.preferred_carveout);
    let values =
        [max_threads, shared, constant, local, registers, ptx_version, binary_version, cache_mode, dynamic, carveout];
    Ok(values.get(which as usize).copied().ok_or(Status::InvalidValue)?)
}

/// Each launch asks for the shared memory that it needs, so there is only the value to check.
pub fn set_attribute(function: Handle, which: c_int, value: c_int) -> Result<()> {
    const MAX_DYNAMIC_SHARED: c_int = 8;
    const CARVEOUT: c_int = 9;
    let most = loaded::get()?.function(function)?.max_dynamic_lds()? as c_int;
    require(
        which == MAX_DYNAMIC_SHARED && (0..=most).contains(&value) || which == CARVEOUT && (-1..=100).contains(&value),
    )
}

pub fn resident_blocks(function: Handle, threads: c_int, shared: usize) -> Result<c_int> {
    require(threads > 0)?;
    Ok(loaded::get()?.function(function)?.occupancy(threads as u32, shared)?.blocks as c_int)
}

/// The block that keeps the most threads resident, and the grid that fills the device with it.
pub fn best_block(grid: Out<u32>, block: Out<u32>, function: Handle, shared: usize, limit: c_int) -> Result<()> {
    require(limit >= 0)?;
    let (limits, mut loaded) = (runtime::get()?.queues.limits(), loaded::get()?);
    let function = loaded.function(function)?;
    let largest = if limit == 0 { function.max_threads() } else { function.max_threads().min(limit as u32) };
    let mut best = (0, 0);
    // Each size costs a translation, so only a few are tried.
    for threads in [largest].into_iter().chain([512, 256, 128].into_iter().filter(|&threads| threads < largest)) {
        let blocks = function.occupancy(threads, shared)?.blocks;
        if blocks * threads > best.0 * best.1 {
            best = (blocks, threads);
        }
        if blocks * threads >= limits.resident_threads {
            break;
        }
    }
    require(best.0 > 0)?;
    grid.set(best.0 * limits.multiprocessors).and(block.set(best.1))
}
