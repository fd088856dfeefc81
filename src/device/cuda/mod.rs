//! An NVIDIA GPU, through the CUDA driver. The driver is loaded at run time, so building needs no CUDA.

mod context;
mod queues;

use std::ffi::{CString, c_void};
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::driver::sys::CUfunction_attribute_enum::*;
use cudarc::driver::sys::{self, CUjit_option, CUresult};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::signature::{Signature, missing, signatures, unknown_module};
use super::{
    Device, DeviceError, DevicePtr, Dispatch, Event, Memory, ModuleId, Occupancy, Queues, Stats, Stream, Work,
};
use context::{Context, check, ignore_shutdown, text_in};
use queues::Driver;

/// One of the GPUs that the driver lists. `CUDA_VISIBLE_DEVICES` changes that list.
#[derive(Debug)]
pub struct Cuda {
    driver: Driver,
    /// For the calls that finish before they return. A plain `cuMemcpyHtoD` may return while its data is still on the
    /// way, and waiting for it on the default stream would wait for everyone's work.
    stream: Stream,
    /// Recorded before and after each timed launch.
    events: [Event; 2],
    modules: Vec<Option<Module>>,
    allocations: FxHashSet<DevicePtr>,
}

#[derive(Debug)]
struct Module {
    raw: sys::CUmodule,
    entries: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    signature: Signature,
    /// Null until it is first needed.
    function: sys::CUfunction,
    /// The dynamic shared memory that it has opted in to.
    shared: u32,
}

// SAFETY: driver handles belong to the context, not to a thread, and are used only through `&mut self`.
unsafe impl Send for Module {}
// SAFETY: as above.
unsafe impl Sync for Module {}

impl Cuda {
    /// Opens the first GPU, or says why there is none.
    pub fn open() -> Result<Self, DeviceError> {
        Self::open_ordinal(0)
    }

    /// Whether the driver's library can be loaded.
    pub fn is_driver_installed() -> bool {
        // SAFETY: this runs only the library's own initializers.
        unsafe { sys::is_culib_present() }
    }

    /// Opens the GPU at this index of the driver's list.
    pub fn open_ordinal(ordinal: u32) -> Result<Self, DeviceError> {
        let driver = Driver(Arc::new(Context::open(ordinal)?));
        let (stream, events) = (driver.stream(true, 0)?, [driver.event(true)?, driver.event(true)?]);
        Ok(Self { driver, stream, events, modules: Vec::new(), allocations: FxHashSet::default() })
    }

    /// The entry of a launch, ready for that launch's shared memory.
    fn entry(&mut self, module: ModuleId, dispatch: &Dispatch<'_>) -> Result<&Entry, DeviceError> {
        let context = &self.driver.0;
        let module = self.modules.get_mut(module.0).and_then(Option::as_mut).ok_or_else(unknown_module)?;
        let absent = || missing("entry", dispatch.entry);
        let entry = module.entries.iter_mut().find(|e| e.signature.entry == dispatch.entry).ok_or_else(absent)?;
        if entry.function.is_null() {
            let name = CString::new(dispatch.entry).map_err(|_| absent())?;
            // SAFETY: the module is loaded, and the name is terminated.
            let find = || unsafe { sys::cuModuleGetFunction(&mut entry.function, module.raw, name.as_ptr()) };
            check(context.call(find)?, DeviceError::Load, dispatch.entry)?;
        }
        // Static and dynamic memory count together toward the 48 KiB that need no opt-in, so any amount is asked for.
        if dispatch.shared > entry.shared {
            let (most, bytes) = (CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, dispatch.shared);
            // SAFETY: the function belongs to a loaded module.
            let ask = || unsafe { sys::cuFuncSetAttribute(entry.function, most, bytes.try_into().unwrap_or(i32::MAX)) };
            context.with(format_args!("cannot have {bytes} bytes of dynamic shared memory"), ask)?;
            entry.shared = bytes;
        }
        Ok(entry)
    }

    /// Checks a launch, and gives the function to start.
    fn function(&mut self, module: ModuleId, dispatch: &Dispatch<'_>) -> Result<Function, DeviceError> {
        let entry = self.entry(module, dispatch)?;
        entry.signature.check(dispatch).map(|()| Function(entry.function))
    }
}

/// A function whose parameters a launch has been checked against.
struct Function(sys::CUfunction);

impl Function {
    fn start(self, context: &Context, dispatch: &Dispatch<'_>, stream: &Stream) -> Result<(), DeviceError> {
        let Dispatch { grid: [gx, gy, gz], block: [bx, by, bz], shared, entry, params } = *dispatch;
        let mut pointers: SmallVec<[*mut c_void; 32]> = params.iter().map(|p| p.as_ptr().cast_mut().cast()).collect();
        let (stream, params) = (stream.raw(), if params.is_empty() { null_mut() } else { pointers.as_mut_ptr() });
        // SAFETY: the parameters match the entry in number and size, and the driver has copied them when it returns.
        let go = || unsafe { sys::cuLaunchKernel(self.0, gx, gy, gz, bx, by, bz, shared, stream, params, null_mut()) };
        context.with(format_args!("cannot launch `{entry}`"), go)
    }
}

impl Device for Cuda {
    fn name(&self) -> String {
        format!("{} (sm_{})", self.driver.0.name, self.driver.0.capability)
    }

    fn sm(&self) -> u32 {
        self.driver.0.sm
    }

    fn loads_synchronously(&self) -> bool {
        true
    }

    fn queues(&self) -> Arc<dyn Queues> {
        Arc::new(self.driver.clone())
    }

    fn alloc(&mut self, bytes: usize) -> Result<DevicePtr, DeviceError> {
        self.driver.alloc(Memory::Device, bytes).inspect(|&ptr| _ = self.allocations.insert(ptr))
    }

    fn free(&mut self, ptr: DevicePtr) -> Result<(), DeviceError> {
        if !self.allocations.remove(&ptr) {
            return Err(DeviceError::Invalid(format!("{ptr:#x} is not the start of an allocation")));
        }
        // SAFETY: the host cannot reach this memory, and a kernel that does only faults.
        unsafe { self.driver.free(Memory::Device, ptr) }
    }

    fn write(&mut self, ptr: DevicePtr, bytes: &[u8]) -> Result<(), DeviceError> {
        // SAFETY: the copy is waited for while `bytes` is borrowed.
        let copy = || unsafe { sys::cuMemcpyHtoDAsync_v2(ptr, bytes.as_ptr().cast(), bytes.len(), self.stream.raw()) };
        if !bytes.is_empty() {
            self.driver.0.with("cannot copy to the GPU", copy)?;
        }
        self.driver.wait(Work::Stream(&self.stream))
    }

    fn read(&mut self, ptr: DevicePtr, bytes: &mut [u8]) -> Result<(), DeviceError> {
        let (target, size) = (bytes.as_mut_ptr().cast(), bytes.len());
        // SAFETY: the copy is waited for while `bytes` is borrowed.
        let copy = || unsafe { sys::cuMemcpyDtoHAsync_v2(target, ptr, size, self.stream.raw()) };
        if size > 0 {
            self.driver.0.with("cannot copy from the GPU", copy)?;
        }
        self.driver.wait(Work::Stream(&self.stream))
    }

    fn load(&mut self, ptx: &str) -> Result<ModuleId, DeviceError> {
        let entry = |signature| Entry { signature, function: null_mut(), shared: 0 };
        let entries = signatures(ptx)?.into_iter().map(entry).collect();
        let text = CString::new(ptx).map_err(|_| DeviceError::Load("the text holds a zero byte".into()))?;
        let mut log = vec![0u8; 16 << 10];
        let mut options = [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast::<c_void>(), log.len() as *mut c_void];
        let mut raw = null_mut();
        // SAFETY: the text is terminated, and both options describe `log`, which outlives the call.
        let status = self.driver.0.call(|| unsafe {
            sys::cuModuleLoadDataEx(&mut raw, text.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr())
        })?;
        let log = text_in(&log);
        check(status, DeviceError::Load, if log.is_empty() { "the driver refused it" } else { &log })?;
        self.modules.push(Some(Module { raw, entries }));
        Ok(ModuleId(self.modules.len() - 1))
    }

    fn unload(&mut self, module: ModuleId) -> Result<(), DeviceError> {
        let module = self.modules.get_mut(module.0).and_then(Option::take).ok_or_else(unknown_module)?;
        self.driver.wait_for_all()?;
        // SAFETY: nothing runs, and the module's handles are gone with it.
        self.driver
            .0
            .with("cannot unload a module", || unsafe { sys::cuModuleUnload(module.raw) })
            .or_else(ignore_shutdown)
    }

    fn variable(&mut self, module: ModuleId, name: &str) -> Result<DevicePtr, DeviceError> {
        let module = self.modules.get(module.0).and_then(Option::as_ref).ok_or_else(unknown_module)?;
        let symbol = CString::new(name).map_err(|_| missing("variable", name))?;
        let (mut ptr, mut size) = (0, 0);
        // SAFETY: the module is loaded, and the name is terminated.
        let find = || unsafe { sys::cuModuleGetGlobal_v2(&mut ptr, &mut size, module.raw, symbol.as_ptr()) };
        match self.driver.0.call(find)? {
            CUresult::CUDA_ERROR_NOT_FOUND => Err(missing("variable", name)),
            status => check(status, DeviceError::Invalid, name).map(|()| ptr),
        }
    }

    fn launch(&mut self, module: ModuleId, dispatch: &Dispatch<'_>) -> Result<Stats, DeviceError> {
        let function = self.function(module, dispatch)?;
        let [start, end] = &self.events;
        self.driver.record(&self.stream, start)?;
        function.start(&self.driver.0, dispatch, &self.stream)?;
        self.driver.record(&self.stream, end)?;
        self.driver.wait(Work::Event(end))?;
        Ok(Stats { microseconds: Some(f64::from(self.driver.milliseconds(start, end)?) * 1e3), ..Stats::default() })
    }

    fn enqueue(&mut self, module: ModuleId, dispatch: &Dispatch<'_>, stream: &Stream) -> Result<(), DeviceError> {
        self.function(module, dispatch)?.start(&self.driver.0, dispatch, stream)
    }

    fn occupancy(&mut self, module: ModuleId, dispatch: &Dispatch<'_>) -> Result<Occupancy, DeviceError> {
        let (function, mut blocks, mut registers) = (self.entry(module, dispatch)?.function, 0, 0);
        let threads = dispatch.block.into_iter().fold(1, u32::saturating_mul).try_into().unwrap_or(i32::MAX);
        let (context, doing, shared) = (&self.driver.0, "cannot tell the occupancy", dispatch.shared as usize);
        // SAFETY: the function belongs to a loaded module, and the results are live locals.
        unsafe {
            context.with(doing, || sys::cuFuncGetAttribute(&mut registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function))?;
            let count = || sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut blocks, function, threads, shared);
            context.with(doing, count)?;
        }
        Ok(Occupancy { blocks: blocks as u32, registers: registers as u32 })
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // The primary context may have other users, so what was made in it is given back piece by piece.
        for module in 0..self.modules.len() {
            let _ = self.unload(ModuleId(module));
        }
        for ptr in self.allocations.clone() {
            let _ = self.free(ptr);
        }
    }
}
