//! [`Queues`] as calls of the CUDA driver.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};

use cudarc::driver::sys::{self, CUmemorytype, CUresult};

use super::context::{Context, check, ignore_shutdown};
use crate::device::queues::Handle;
use crate::device::{Callback, DeviceError, DevicePtr, Event, Extent, Limits, Memory, Queues, Rows, Stream, Work};

type Result<T> = std::result::Result<T, DeviceError>;
type HostFunction = Box<dyn FnOnce() + Send>;

#[derive(Clone, Debug)]
pub struct Driver(pub Arc<Context>);

impl Stream {
    pub(super) fn raw(&self) -> sys::CUstream {
        self.0.raw as _
    }
}

impl Event {
    fn raw(&self) -> sys::CUevent {
        self.handle.raw as _
    }
}

impl Driver {
    /// A handle that keeps the context alive, and is destroyed in it.
    fn own<T: 'static>(&self, raw: *mut T, destroy: unsafe fn(*mut T) -> CUresult) -> Handle {
        let (context, raw) = (self.0.clone(), raw as usize);
        // SAFETY: the handle is destroyed once, by its only owner.
        let release = move || drop(context.with("cannot destroy", || unsafe { destroy(raw as _) }));
        Handle { raw, release: Some(Box::new(release)) }
    }
}

/// The driver's calls below are safe because every pointer is to a live local, every handle is kept alive by its owner,
/// and the driver checks device addresses.
impl Queues for Driver {
    fn limits(&self) -> &Limits {
        &self.0.limits
    }

    fn free_memory(&self) -> Result<u64> {
        let (mut free, mut total) = (0, 0);
        self.0.with("cannot measure memory", || unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) })?;
        Ok(free as u64)
    }

    fn alloc(&self, kind: Memory, bytes: usize) -> Result<DevicePtr> {
        // The driver refuses a size of 0. Under unified addressing, pinned memory has one address for both sides.
        let (size, mut ptr) = (bytes.max(1), 0);
        let global = sys::CUmemAttach_flags::CU_MEM_ATTACH_GLOBAL as u32;
        let mapped = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
        self.0.with(format_args!("cannot allocate {bytes} bytes"), || unsafe {
            match kind {
                Memory::Device => sys::cuMemAlloc_v2(&mut ptr, size),
                Memory::Pinned => sys::cuMemHostAlloc((&raw mut ptr).cast(), size, mapped),
                Memory::Managed => sys::cuMemAllocManaged(&mut ptr, size, global),
            }
        })?;
        Ok(ptr)
    }

    unsafe fn free(&self, kind: Memory, ptr: DevicePtr) -> Result<()> {
        self.0
            .with("cannot free", || unsafe {
                if kind == Memory::Pinned { sys::cuMemFreeHost(ptr as _) } else { sys::cuMemFree_v2(ptr) }
            })
            .or_else(ignore_shutdown)
    }

    unsafe fn map(&self, host: u64, bytes: usize) -> Result<DevicePtr> {
        let (flags, mut ptr) = (sys::CU_MEMHOSTREGISTER_PORTABLE | sys::CU_MEMHOSTREGISTER_DEVICEMAP, 0);
        self.0.with("cannot pin memory", || unsafe { sys::cuMemHostRegister_v2(host as _, bytes, flags) })?;
        self.0.with("cannot map memory", || unsafe { sys::cuMemHostGetDevicePointer_v2(&mut ptr, host as _, 0) })?;
        Ok(ptr)
    }

    fn unmap(&self, host: u64) -> Result<()> {
        self.0.with("cannot unpin memory", || unsafe { sys::cuMemHostUnregister(host as _) }).or_else(ignore_shutdown)
    }

    unsafe fn copy(&self, stream: &Stream, to: Rows, from: Rows, Extent { width, height }: Extent) -> Result<()> {
        let kind = |rows: Rows| match rows.pageable {
            true => CUmemorytype::CU_MEMORYTYPE_HOST,
            false => CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        };
        if height > 1 {
            let copy = sys::CUDA_MEMCPY2D {
                srcXInBytes: 0,
                srcY: 0,
                srcMemoryType: kind(from),
                srcHost: from.address as _,
                srcDevice: from.address,
                srcArray: null_mut(),
                srcPitch: from.pitch,
                dstXInBytes: 0,
                dstY: 0,
                dstMemoryType: kind(to),
                dstHost: to.address as _,
                dstDevice: to.address,
                dstArray: null_mut(),
                dstPitch: to.pitch,
                WidthInBytes: width,
                Height: height,
            };
            match self.0.with("cannot copy", || unsafe { sys::cuMemcpy2DAsync_v2(&copy, stream.raw()) }) {
                // The driver may refuse any pitch that it did not choose itself.
                Err(DeviceError::Invalid(_)) => {}
                done => return done,
            }
        }
        (0..height).try_for_each(|row| {
            self.0
                .with("cannot copy", || unsafe { sys::cuMemcpyAsync(to.row(row), from.row(row), width, stream.raw()) })
        })
    }

    fn fill(&self, stream: &Stream, to: Rows, pattern: &[u8], Extent { width, height }: Extent) -> Result<()> {
        let (Rows { address, pitch, .. }, stream) = (to, stream.raw());
        let (count, half, word) = (width / pattern.len().max(1), u16::from_le_bytes, u32::from_le_bytes);
        self.0.with("cannot fill", || unsafe {
            match (pattern, height) {
                (&[a], 1) => sys::cuMemsetD8Async(address, a, count, stream),
                (&[a, b], 1) => sys::cuMemsetD16Async(address, half([a, b]), count, stream),
                (&[a, b, c, d], 1) => sys::cuMemsetD32Async(address, word([a, b, c, d]), count, stream),
                (&[a], _) => sys::cuMemsetD2D8Async(address, pitch, a, count, height, stream),
                (&[a, b], _) => sys::cuMemsetD2D16Async(address, pitch, half([a, b]), count, height, stream),
                (&[a, b, c, d], _) => {
                    sys::cuMemsetD2D32Async(address, pitch, word([a, b, c, d]), count, height, stream)
                }
                _ => CUresult::CUDA_ERROR_INVALID_VALUE,
            }
        })
    }

    fn call(&self, stream: &Stream, function: HostFunction) -> Result<()> {
        unsafe extern "C" fn run(function: *mut c_void) {
            // SAFETY: the driver calls this at most once, with the box below.
            unsafe { Box::from_raw(function.cast::<HostFunction>())() }
        }
        let function = Box::into_raw(Box::new(function)).cast();
        self.0.with("cannot queue a call", || unsafe { sys::cuLaunchHostFunc(stream.raw(), Some(run), function) })
    }

    fn add_callback(&self, stream: &Stream, callback: Callback) -> Result<()> {
        unsafe extern "C" fn run(_: sys::CUstream, status: CUresult, callback: *mut c_void) {
            // A callback must not call the driver, even for the text of an error.
            let error = || DeviceError::Fault(format!("CUDA error {} before a callback", status as u32));
            // SAFETY: the driver calls this once, with the box below.
            let callback = unsafe { Box::from_raw(callback.cast::<Callback>()) };
            callback(if status as u32 == 0 { Ok(()) } else { Err(error()) });
        }
        let callback = Box::into_raw(Box::new(callback));
        let add = || unsafe { sys::cuStreamAddCallback(stream.raw(), Some(run), callback.cast(), 0) };
        self.0.with("cannot queue a callback", add).or_else(|error| {
            // SAFETY: the driver has not kept the pointer.
            let callback = unsafe { Box::from_raw(callback) };
            // After a fault the driver accepts no work, and has none left to wait for.
            let DeviceError::Fault(_) = error else { return Err(error) };
            callback(Err(error));
            Ok(())
        })
    }

    fn stream(&self, independent: bool, priority: i32) -> Result<Stream> {
        let flags = if independent { sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32 } else { 0 };
        let mut raw = null_mut();
        self.0
            .with("cannot make a stream", || unsafe { sys::cuStreamCreateWithPriority(&mut raw, flags, priority) })?;
        Ok(Stream(self.own(raw, sys::cuStreamDestroy_v2)))
    }

    fn event(&self, timed: bool) -> Result<Event> {
        let flags = if timed { 0 } else { sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32 };
        let mut raw = null_mut();
        self.0.with("cannot make an event", || unsafe { sys::cuEventCreate(&mut raw, flags) })?;
        Ok(Event { handle: self.own(raw, sys::cuEventDestroy_v2), recording: Mutex::new(None) })
    }

    fn record(&self, stream: &Stream, event: &Event) -> Result<()> {
        self.0.with("cannot record an event", || unsafe { sys::cuEventRecord(event.raw(), stream.raw()) })
    }

    fn follow(&self, stream: &Stream, event: &Event) -> Result<()> {
        self.0.with("cannot follow an event", || unsafe { sys::cuStreamWaitEvent(stream.raw(), event.raw(), 0) })
    }

    fn milliseconds(&self, start: &Event, end: &Event) -> Result<f32> {
        let mut time = 0.0;
        self.0.with("cannot time events", || unsafe { sys::cuEventElapsedTime(&mut time, start.raw(), end.raw()) })?;
        Ok(time)
    }

    fn is_done(&self, work: Work<'_>) -> Result<bool> {
        let status = self.0.call(|| match work {
            Work::Stream(stream) => unsafe { sys::cuStreamQuery(stream.raw()) },
            Work::Event(event) => unsafe { sys::cuEventQuery(event.raw()) },
        })?;
        if status == CUresult::CUDA_ERROR_NOT_READY {
            return Ok(false);
        }
        check(status, DeviceError::Invalid, "while asking the GPU").map(|()| true)
    }

    fn wait(&self, work: Work<'_>) -> Result<()> {
        self.0
            .with("while waiting for the GPU", || match work {
                Work::Stream(stream) => unsafe { sys::cuStreamSynchronize(stream.raw()) },
                Work::Event(event) => unsafe { sys::cuEventSynchronize(event.raw()) },
            })
            .or_else(ignore_shutdown)
    }

    fn wait_for_all(&self) -> Result<()> {
        self.0.with("while waiting for the GPU", || unsafe { sys::cuCtxSynchronize() }).or_else(ignore_shutdown)
    }
}
