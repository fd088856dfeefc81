//! What the device says of itself: an RDNA processor's name and wave size, with the real device's limits.

use std::ffi::c_int;

use rdna2ptx::Arch;
use rdna2ptx::device::Limits;

use super::device;
use crate::allocations::GRANULE;
use crate::error::Result;
use crate::status::Status;
use crate::{runtime, target};

const WAVE: c_int = 32;
const BLOCK: c_int = 1024;
/// NVIDIA's limits, which are the lower ones.
const GRID: [c_int; 3] = [i32::MAX, 65_535, 65_535];
/// `hipDeviceArch_t`: every bit but those of surfaces and of launches from kernels.
const FEATURES: u32 = 0xbfff;
/// Constants live in global memory, and copies fall back to single rows, so neither has a limit of its own.
const UNBOUNDED: c_int = i32::MAX;
/// The rate of `wall_clock64` in kHz. It reads NVIDIA's timer, which counts nanoseconds.
const WALL_CLOCK: c_int = 1_000_000;

pub fn lds_limit(limits: &Limits) -> u32 {
    limits.block_shared.min(64 << 10)
}

fn number(arch: Arch) -> c_int {
    arch.name().trim_start_matches("gfx").parse().unwrap_or(0)
}

/// The major and minor version: 10 and 3 for gfx1030.
pub fn capability(arch: Arch) -> (c_int, c_int) {
    (number(arch) / 100, number(arch) / 10 % 10)
}

pub fn arch(device: c_int) -> Result<Arch> {
    device::check(device)?;
    target::tell()
}

pub fn name(device: c_int) -> Result<String> {
    Ok(format!("{} on {}", arch(device)?, runtime::opened()?.name))
}

/// One `hipDeviceAttribute_t`. Whatever the runtime lacks reads as 0.
pub fn attribute(which: c_int, device: c_int) -> Result<c_int> {
    let limits = device::select(device)?;
    let value = match which {
        2 | 3 | 8 | 12 | 14 | 20 | 24 => 1, // Copy engines, mapped memory, overlap, caches, managed memory.
        78 | 85 | 90 => 1,                  // Stream priorities, unified addressing, registered memory.
        5 | 10000 => limits.clock,
        9 => limits.concurrent_managed.into(),
        19 => limits.cache,
        23 => capability(arch(device)?).0 as u32,
        25 => limits.resident_blocks,
        26..=28 | 55 | 56 => BLOCK as u32,
        29..=31 => GRID[which as usize - 29] as u32,
        57 => limits.resident_threads,
        58 | 83 => UNBOUNDED as u32,
        59 => limits.bus_width,
        60 => limits.memory_clock,
        61 => capability(arch(device)?).1 as u32,
        63 | 10015 => limits.multiprocessors,
        67 => limits.pci[1],
        68 => limits.pci[2],
        69 => limits.pci[0],
        71 | 72 => limits.registers,
        74 | 75 => lds_limit(limits),
        76 | 10002 => limits.shared,
        81 | 82 => GRANULE as u32,
        84 => limits.memory.min(UNBOUNDED as u64) as u32,
        87 => WAVE as u32,
        10003 => number(arch(device)?) as u32,
        10017 => WALL_CLOCK as u32,
        10018 => 1,   // Dies.
        10019 => 256, // Vector registers.
        // Texts and pointers, which do not fit the result.
        21 | 64 | 86 | 10001 | 10004..=10006 => return Err(Status::InvalidValue.into()),
        0..=91 | 10000..=10020 => 0,
        _ => return Err(Status::InvalidValue.into()),
    };
    Ok(value as c_int)
}

/// Defines a C struct, and how to fill it. A field without a value is zero.
macro_rules! properties {
    (
        $(#[$doc:meta])* $name:ident($device:ident, $arch:ident, $limits:ident)
        { $($field:ident: $ty:ty $(= $value:expr)?,)* }
    ) => {
        $(#[$doc])*
        #[repr(C)]
        pub struct $name { $($field: $ty,)* }

        impl $name {
            pub fn of($device: c_int) -> Result<Self> {
                let ($arch, $limits) = (arch($device)?, device::select($device)?);
                // SAFETY: every field is a number or an array of them.
                let mut properties: Self = unsafe { std::mem::zeroed() };
                $($(properties.$field = $value;)?)*
                Ok(properties)
            }
        }
    };
}

fn text(text: &str) -> [u8; 256] {
    std::array::from_fn(|index| text.as_bytes().get(index).copied().filter(|_| index < 255).unwrap_or(0))
}

properties! {
    /// `hipDeviceProp_t` of HIP 5.
    Revision0(device, arch, limits) {
        name: [u8; 256] = text(&name(device)?),
        total_global_mem: u64 = limits.memory,
        shared_mem_per_block: u64 = lds_limit(limits).into(),
        regs_per_block: u32 = limits.registers,
        warp_size: c_int = WAVE,
        max_threads_per_block: c_int = BLOCK,
        max_threads_dim: [c_int; 3] = [BLOCK; 3],
        max_grid_size: [c_int; 3] = GRID,
        clock_rate: u32 = limits.clock,
        memory_clock_rate: u32 = limits.memory_clock,
        memory_bus_width: u32 = limits.bus_width,
        total_const_mem: u64 = UNBOUNDED as u64,
        major: c_int = capability(arch).0,
        minor: c_int = capability(arch).1,
        multi_processor_count: u32 = limits.multiprocessors,
        l2_cache_size: u32 = limits.cache,
        max_threads_per_multi_processor: u32 = limits.resident_threads,
        compute_mode: c_int,
        clock_instruction_rate: u32 = limits.clock,
        features: u32 = FEATURES,
        concurrent_kernels: c_int = 1,
        pci_domain_bus_device: [u32; 3] = limits.pci,
        max_shared_memory_per_multi_processor: u64 = limits.shared.into(),
        is_multi_gpu_board: c_int,
        can_map_host_memory: c_int = 1,
        gcn_arch: c_int = number(arch),
        gcn_arch_name: [u8; 256] = text(arch.name()),
        integrated_to_textures: [c_int; 10],
        flush_controls: [u64; 2],
        mem_pitch: u64 = UNBOUNDED as u64,
        texture_alignments: [usize; 2] = [GRANULE; 2],
        timeout_to_revision: [c_int; 9],
        managed_memory: c_int = 1,
        direct_managed_mem_access_from_host: c_int,
        concurrent_managed_access: c_int = limits.concurrent_managed.into(),
        pageable_memory_access: [c_int; 2],
    }
}

properties! {
    /// `hipDeviceProp_t` of HIP 6 and 7.
    Revision600(device, arch, limits) {
        name: [u8; 256] = text(&name(device)?),
        uuid: [u8; 16] = limits.uuid,
        luid: [u32; 3],
        total_global_mem: u64 = limits.memory,
        shared_mem_per_block: u64 = lds_limit(limits).into(),
        regs_per_block: u32 = limits.registers,
        warp_size: c_int = WAVE,
        mem_pitch: u64 = UNBOUNDED as u64,
        max_threads_per_block: c_int = BLOCK,
        max_threads_dim: [c_int; 3] = [BLOCK; 3],
        max_grid_size: [c_int; 3] = GRID,
        clock_rate: u32 = limits.clock,
        total_const_mem: u64 = UNBOUNDED as u64,
        major: c_int = capability(arch).0,
        minor: c_int = capability(arch).1,
        texture_alignments: [usize; 2] = [GRANULE; 2],
        device_overlap: c_int = 1,
        multi_processor_count: u32 = limits.multiprocessors,
        timeout_and_integrated: [c_int; 2],
        can_map_host_memory: c_int = 1,
        compute_mode: c_int,
        textures_and_surfaces: [c_int; 40],
        surface_alignment: u64,
        concurrent_kernels: c_int = 1,
        ecc_enabled: c_int,
        pci_bus_device_domain: [u32; 3] = [1, 2, 0].map(|part| limits.pci[part]),
        tcc_driver: c_int,
        async_engine_count: c_int = 1,
        unified_addressing: c_int = 1,
        memory_clock_rate: u32 = limits.memory_clock,
        memory_bus_width: u32 = limits.bus_width,
        l2_cache_size: u32 = limits.cache,
        persisting_l2_cache_max_size: c_int,
        max_threads_per_multi_processor: u32 = limits.resident_threads,
        stream_priorities_supported: c_int = 1,
        l1_caches_supported: [c_int; 2] = [1; 2],
        shared_mem_per_multiprocessor: u64 = limits.shared.into(),
        regs_per_multiprocessor: u32 = limits.registers,
        managed_memory: c_int = 1,
        board_to_pageable_access: [c_int; 5],
        concurrent_managed_access: c_int = limits.concurrent_managed.into(),
        preemption_to_cooperative_launch: [c_int; 4],
        shared_mem_per_block_optin: u64 = lds_limit(limits).into(),
        host_access: [c_int; 2],
        max_blocks_per_multi_processor: u32 = limits.resident_blocks,
        access_policy_max_window_size: c_int,
        reserved_shared_mem_per_block: u64,
        host_register_supported: c_int = 1,
        other_features: [c_int; 12],
        reserved: [c_int; 95],
        gcn_arch_name: [u8; 256] = text(arch.name()),
        max_shared_memory_per_multi_processor: u64 = limits.shared.into(),
        clock_instruction_rate: u32 = limits.clock,
        features: u32 = FEATURES,
        flush_controls: [u64; 2],
        cooperation_to_revision: [c_int; 6],
    }
}
