//! Opens the driver and a GPU's primary context, and turns the driver's statuses into errors.

use std::ffi::CStr;
use std::fmt::Display;
use std::ptr::{null, null_mut};

use cudarc::driver::sys::CUdevice_attribute_enum::*;
use cudarc::driver::sys::{self, CUresult};

use crate::device::{DeviceError, Limits};

/// A retained primary context, and what its GPU has.
#[derive(Debug)]
pub struct Context {
    device: sys::CUdevice,
    context: sys::CUcontext,
    pub name: String,
    pub capability: u32,
    /// The newest target whose PTX the driver accepts for this GPU.
    pub sm: u32,
    pub limits: Limits,
}

// SAFETY: the driver is thread-safe, and every use of the context starts by making it current.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

/// Turns a failed status into an error in the driver's words. It has the given kind unless the status says better.
pub fn check(status: CUresult, kind: fn(String) -> DeviceError, doing: impl Display) -> Result<(), DeviceError> {
    // A newer driver has statuses that the bindings do not name, so only the number is looked at.
    let kind = match status as u32 {
        0 => return Ok(()),
        2 => DeviceError::OutOfMemory,
        4 => DeviceError::ShutDown,
        // These end the context, and come from whichever call follows the kernel.
        226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911 => DeviceError::Fault,
        _ => kind,
    };
    let mut text = null();
    // SAFETY: the driver leaves `text` null or points it at a static string.
    let reason = unsafe {
        let _ = sys::cuGetErrorString(status, &mut text);
        if text.is_null() { "unknown error".into() } else { CStr::from_ptr(text).to_string_lossy() }
    };
    Err(kind(format!("{doing}: {reason} (CUDA error {})", status as u32)))
}

/// For a call that frees or waits, which has nothing left to do after the driver has shut down.
pub fn ignore_shutdown(error: DeviceError) -> Result<(), DeviceError> {
    if matches!(error, DeviceError::ShutDown(_)) { Ok(()) } else { Err(error) }
}

/// The string in a buffer that the driver filled.
pub fn text_in(buffer: &[u8]) -> String {
    String::from_utf8_lossy(buffer.split(|&byte| byte == 0).next().unwrap_or_default()).trim().into()
}

impl Context {
    pub fn open(ordinal: u32) -> Result<Self, DeviceError> {
        let opened = |status| check(status, DeviceError::Unavailable, "cannot open an NVIDIA GPU");
        let (mut device, mut name, mut memory, mut uuid) = (0, [0u8; 256], 0, sys::CUuuid { bytes: [0; 16] });
        // SAFETY: nothing else is called until the library is known to load, and every pointer is to a live local.
        unsafe {
            if !super::Cuda::is_driver_installed() {
                return Err(DeviceError::Unavailable("the CUDA driver (libcuda) is not installed".into()));
            }
            opened(sys::cuInit(0))?;
            opened(sys::cuDeviceGet(&mut device, ordinal.try_into().unwrap_or(i32::MAX)))?;
            opened(sys::cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32, device))?;
            opened(sys::cuDeviceGetUuid(&mut uuid, device))?;
            opened(sys::cuDeviceTotalMem_v2(&mut memory, device))?;
        }
        let get = |attribute| {
            let mut value = 0;
            // SAFETY: `value` is a live local.
            opened(unsafe { sys::cuDeviceGetAttribute(&mut value, attribute, device) }).map(|()| value as u32)
        };
        let capability = get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
            + get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
        let mut version = 0;
        // SAFETY: `version` is a live local.
        opened(unsafe { sys::cuDriverGetVersion(&mut version) })?;
        // One-sided fences on sm_90 need PTX 8.6, which came with CUDA 12.7.
        let sm = if capability == 90 && version < 12_070 { 89 } else { capability };
        let limits = Limits {
            memory: memory as u64,
            cache: get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            multiprocessors: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            resident_threads: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            resident_blocks: get(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)?,
            registers: get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)?,
            shared: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR)?,
            block_shared: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
            // Only reported, and NVIDIA has begun to retire the two clocks.
            clock: get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE).unwrap_or(0),
            memory_clock: get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE).unwrap_or(0),
            bus_width: get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?,
            concurrent_managed: get(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)? != 0,
            pci: [
                get(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
                get(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
                get(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
            ],
            uuid: uuid.bytes.map(|byte| byte.to_ne_bytes()[0]),
        };
        let mut context = null_mut();
        // SAFETY: `context` is a live local.
        opened(unsafe { sys::cuDevicePrimaryCtxRetain(&mut context, device) })?;
        Ok(Self { device, context, name: text_in(&name), capability, sm, limits })
    }

    /// Makes the context current for one call of the driver. The thread may be using another, and keeps that.
    pub fn call(&self, call: impl FnOnce() -> CUresult) -> Result<CUresult, DeviceError> {
        // SAFETY: the context is retained for as long as `self` lives.
        check(unsafe { sys::cuCtxPushCurrent_v2(self.context) }, DeviceError::Unavailable, "cannot use the GPU")?;
        let status = call();
        // SAFETY: this undoes the push.
        let _ = unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) };
        Ok(status)
    }

    /// The same, for a call whose every failure is an error.
    pub fn with(&self, doing: impl Display, call: impl FnOnce() -> CUresult) -> Result<(), DeviceError> {
        check(self.call(call)?, DeviceError::Invalid, doing)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this undoes the one retain.
        let _ = unsafe { sys::cuDevicePrimaryCtxRelease_v2(self.device) };
    }
}
