//! A stand-in for NVIDIA's `libcuda`, on the CPU executor, so that the CUDA device can be run without a GPU.
//!
//! It is written from `cuda.h`, and is as unhelpful as that allows. Queued work is done only when something waits for
//! it, copies from pageable memory included, so a missing wait gives a wrong result. Every call needs a current
//! context, handles must be live, shared memory needs its opt-in, and 2D copies within the device refuse odd pitches.
//! Loading a module waits for all queued work, and the driver shuts down in an exit handler.
//! With `STAND_IN_IDLE` set, launches are dropped, which leaves only their caller's cost to measure.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use std::time::Instant;

use rdna2ptx::device::{Cpu, Device, DeviceError, Dispatch, Extent, Memory, ModuleId, Rows, Stream};

type Status = Result<(), u32>;
type Action = Box<dyn FnOnce(&mut Driver) -> Result<(), DeviceError> + Send>;

const INVALID_VALUE: u32 = 1;
const OUT_OF_MEMORY: u32 = 2;
const DEINITIALIZED: u32 = 4;
const INVALID_DEVICE: u32 = 101;
const INVALID_CONTEXT: u32 = 201;
const INVALID_PTX: u32 = 218;
const INVALID_HANDLE: u32 = 400;
const NOT_FOUND: u32 = 500;
const NOT_READY: u32 = 600;
const ILLEGAL_ADDRESS: u32 = 700;
const CONTEXT: usize = 0xc0;
const NOW: &Stream = &Stream::DEFAULT;

#[derive(Default)]
struct Driver {
    cpu: Cpu,
    faulted: bool,
    /// The queued work that still runs after a fault.
    callbacks: HashSet<usize>,
    /// Numbers handles and pieces of work.
    counter: usize,
    /// Each piece of work, and those that come before it.
    queued: BTreeMap<usize, (Vec<usize>, Action)>,
    /// Whether each stream takes turns with the default one, and its last work.
    streams: HashMap<usize, (bool, usize)>,
    /// The work that each event stands for.
    events: HashMap<usize, usize>,
    times: HashMap<usize, Instant>,
    modules: HashMap<usize, (ModuleId, String)>,
    functions: HashMap<usize, Function>,
    allocations: HashMap<u64, Memory>,
}

#[derive(Clone)]
struct Function {
    module: ModuleId,
    entry: String,
    params: Vec<usize>,
    shared: u32,
}

#[repr(C)]
#[derive(Clone, Copy)]
struct Side {
    x: usize,
    y: usize,
    kind: u32,
    host: u64,
    device: u64,
    array: usize,
    pitch: usize,
}

static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);
static IDLE: LazyLock<bool> = LazyLock::new(|| std::env::var_os("STAND_IN_IDLE").is_some());
static IS_SHUT_DOWN: AtomicBool = AtomicBool::new(false);
/// With `STAND_IN_BUSY` set, a query never runs queued work, as if that were waiting for the host.
static BUSY: LazyLock<bool> = LazyLock::new(|| std::env::var_os("STAND_IN_BUSY").is_some());
thread_local! {
    /// The thread's stack of contexts, a byte each, with the current one lowest.
    static CONTEXTS: Cell<usize> = const { Cell::new(0) };
}

unsafe extern "C" {
    fn atexit(handler: extern "C" fn()) -> i32;
}

extern "C" fn shut_down() {
    IS_SHUT_DOWN.store(true, Relaxed);
}

fn require(holds: bool, otherwise: u32) -> Status {
    holds.then_some(()).ok_or(otherwise)
}

impl Driver {
    fn fresh(&mut self) -> usize {
        self.counter += 16;
        self.counter
    }

    /// A stream's key in the table. 0 and 1 are the default stream, and 2 is the calling thread's own.
    fn stream(&mut self, handle: usize) -> Result<usize, u32> {
        let key = if handle == 2 { CONTEXTS.with(|own| std::ptr::from_ref(own) as usize) } else { handle & !1 };
        if handle <= 2 {
            self.streams.entry(key).or_insert((true, 0));
        }
        require(self.streams.contains_key(&key), INVALID_HANDLE).map(|()| key)
    }

    /// The work that comes before whatever a stream is given next.
    fn before(&mut self, stream: usize) -> Result<Vec<usize>, u32> {
        let key = self.stream(stream)?;
        let turns = |other: usize, blocking: bool| key == 0 && blocking || other == 0 && self.streams[&key].0;
        Ok(self
            .streams
            .iter()
            .filter(|&(&other, state)| other == key || turns(other, state.0))
            .map(|s| s.1.1)
            .collect())
    }

    fn queue(&mut self, stream: usize, also_after: usize, action: Action) -> Result<usize, u32> {
        let (mut before, key, work) = (self.before(stream)?, self.stream(stream)?, self.fresh());
        before.push(also_after);
        self.queued.insert(work, (before, action));
        self.streams.entry(key).and_modify(|state| state.1 = work);
        Ok(work)
    }

    /// Does some work and what comes before it, and nothing else. Gives whether it was all done already.
    fn finish(&mut self, work: Vec<usize>) -> Result<bool, u32> {
        let (mut needed, mut due): (HashSet<_>, Vec<usize>) = (work.into_iter().collect(), Vec::new());
        for (&work, (before, _)) in self.queued.iter().rev() {
            if needed.contains(&work) {
                needed.extend(before);
                due.push(work);
            }
        }
        for work in due.iter().rev() {
            if let Some(Err(error)) = self.queued.remove(work).map(|(_, action)| action(self)) {
                eprintln!("stand-in driver: {error}");
                self.faulted = true;
                for (work, (_, action)) in std::mem::take(&mut self.queued) {
                    if self.callbacks.contains(&work) {
                        let _ = action(self);
                    }
                }
                return Err(ILLEGAL_ADDRESS);
            }
        }
        Ok(due.is_empty())
    }

    fn event(&self, handle: usize) -> Result<usize, u32> {
        self.events.get(&handle).copied().ok_or(INVALID_HANDLE)
    }

    fn alloc(&mut self, kind: Memory, size: usize) -> Result<u64, u32> {
        require(size > 0, INVALID_VALUE)?;
        let address = self.cpu.queues().alloc(kind, size).map_err(|_| OUT_OF_MEMORY)?;
        self.allocations.insert(address, kind);
        Ok(address)
    }

    fn free(&mut self, address: u64, pinned: bool) -> Status {
        let kind = self.allocations.remove(&address).filter(|&kind| pinned == (kind == Memory::Pinned));
        unsafe { self.cpu.queues().free(kind.ok_or(INVALID_VALUE)?, address) }.map_err(|_| INVALID_VALUE)
    }

    fn copy(&mut self, stream: usize, sides: [(u64, usize); 2], width: usize, height: usize) -> Status {
        let [to, from] = sides.map(|(address, pitch)| Rows { address, pitch, pageable: true });
        let copy =
            move |driver: &mut Self| unsafe { driver.cpu.queues().copy(NOW, to, from, Extent { width, height }) };
        self.queue(stream, 0, Box::new(copy)).map(drop)
    }

    fn fill(
        &mut self,
        stream: usize,
        (address, pitch): (u64, usize),
        pattern: &[u8],
        count: usize,
        height: usize,
    ) -> Status {
        require((address as usize | pitch).is_multiple_of(pattern.len()), INVALID_VALUE)?;
        let (to, size) = (Rows { address, pitch, pageable: false }, Extent { width: count * pattern.len(), height });
        let pattern = pattern.to_vec();
        self.queue(stream, 0, Box::new(move |driver| driver.cpu.queues().fill(NOW, to, &pattern, size))).map(drop)
    }

    fn function(&mut self, module: usize, entry: &str) -> Result<usize, u32> {
        let (module, ptx) = self.modules.get(&module).ok_or(INVALID_HANDLE)?;
        let list = ptx.split_once(&format!(".entry {entry}(")).and_then(|(_, rest)| rest.split_once(')'));
        let size = |param: &str| match param.split_once('[') {
            Some((_, length)) => length.trim().trim_end_matches(']').parse().ok(),
            None => Some(param.split_whitespace().nth(1)?.get(2..)?.parse::<usize>().ok()? / 8),
        };
        let params = list.ok_or(NOT_FOUND)?.0.split(',').filter_map(size).collect();
        let function = Function { module: *module, entry: entry.into(), params, shared: 0 };
        let handle = self.fresh();
        self.functions.insert(handle, function);
        Ok(handle)
    }
}

fn attribute(which: u32) -> Result<u32, u32> {
    Ok(match which {
        13 => 1_700_000,
        16 => 64,
        33 => 0x41,
        34 => 2,
        36 => 9_000_000,
        37 => 384,
        38 => 6 << 20,
        39 => 2048,
        50 => 1,
        // Compute capability 8.6.
        75 => 8,
        76 => 6,
        81 => 100 << 10,
        82 => 64 << 10,
        89 => 1,
        97 => 99 << 10,
        106 => 16,
        _ => return Err(INVALID_VALUE),
    })
}

/// Exports calls that need no context.
macro_rules! free_calls {
    ($($name:ident($($arg:ident: $ty:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe, clippy::redundant_closure_call)]
        extern "C" fn $name($($arg: $ty),*) -> u32 {
            if IS_SHUT_DOWN.load(Relaxed) {
                return DEINITIALIZED;
            }
            (|| -> Status { unsafe { $body }; Ok(()) })().err().unwrap_or(0)
        }
    )*};
}

/// Exports calls that need a current context which no kernel has broken.
macro_rules! calls {
    ($driver:ident; $($name:ident($($arg:ident: $ty:ty),*) $body:block)*) => {free_calls! {$(
        $name($($arg: $ty),*) {
            require(CONTEXTS.get() & 0xff == CONTEXT, INVALID_CONTEXT)?;
            let $driver = &mut *DRIVER.lock().unwrap();
            require(!$driver.faulted, ILLEGAL_ADDRESS)?;
            $body
        }
    )*}};
}

free_calls! {
    cuInit(flags: u32) { require(flags == 0 && atexit(shut_down) == 0, INVALID_VALUE)? }
    cuGetErrorString(_status: u32, out: &mut *const c_char) { *out = c"the stand-in refuses".as_ptr() }
    cuDeviceGet(out: &mut i32, ordinal: i32) { require(ordinal == 0, INVALID_DEVICE).map(|()| *out = 0)? }
    cuDeviceGetName(out: &mut [u8; 9], _size: i32, _device: i32) { *out = *b"Stand-in\0" }
    cuDriverGetVersion(out: &mut i32) { *out = 13_000 }
    cuDeviceGetUuid(out: &mut [u8; 16], _device: i32) { *out = [7; 16] }
    cuDeviceTotalMem_v2(out: &mut u64, _device: i32) { *out = 8 << 30 }
    cuDeviceGetAttribute(out: &mut u32, which: u32, _device: i32) { *out = attribute(which)? }
    cuDevicePrimaryCtxRetain(out: &mut usize, _device: i32) { *out = CONTEXT }
    cuDevicePrimaryCtxRelease_v2(_device: i32) {}
    cuCtxPushCurrent_v2(context: usize) { CONTEXTS.set(CONTEXTS.get() << 8 | context) }
    cuCtxPopCurrent_v2(out: &mut usize) { *out = CONTEXTS.replace(CONTEXTS.get() >> 8) & 0xff }
}

calls! {
    driver;
    cuCtxSynchronize() { driver.finish(driver.queued.keys().copied().collect())?; }
    cuMemGetInfo_v2(free: &mut u64, total: &mut u64) { (*free, *total) = (7 << 30, 8 << 30) }
    cuMemAlloc_v2(out: &mut u64, size: usize) { *out = driver.alloc(Memory::Device, size)? }
    cuMemHostAlloc(out: &mut u64, size: usize, _flags: u32) { *out = driver.alloc(Memory::Pinned, size)? }
    cuMemAllocManaged(out: &mut u64, size: usize, flags: u32) {
        require(flags == 1, INVALID_VALUE)?;
        *out = driver.alloc(Memory::Managed, size)?;
    }
    cuMemFree_v2(address: u64) { driver.free(address, false)? }
    cuMemFreeHost(address: u64) { driver.free(address, true)? }
    cuMemHostRegister_v2(host: u64, size: usize, _flags: u32) {
        driver.cpu.queues().map(host, size).map_err(|_| INVALID_VALUE)?;
    }
    cuMemHostGetDevicePointer_v2(out: &mut u64, host: u64, _flags: u32) { *out = host }
    cuMemHostUnregister(host: u64) { driver.cpu.queues().unmap(host).map_err(|_| INVALID_VALUE)? }

    cuMemcpyAsync(to: u64, from: u64, size: usize, s: usize) { driver.copy(s, [(to, 0), (from, 0)], size, 1)? }
    cuMemcpyHtoDAsync_v2(to: u64, from: u64, size: usize, s: usize) { driver.copy(s, [(to, 0), (from, 0)], size, 1)? }
    cuMemcpyDtoHAsync_v2(to: u64, from: u64, size: usize, s: usize) { driver.copy(s, [(to, 0), (from, 0)], size, 1)? }
    cuMemcpy2DAsync_v2(sides: *const [Side; 2], s: usize) {
        const HOST: u32 = 1;
        let ([from, to], [width, height]) = (*sides, *sides.add(1).cast::<[usize; 2]>());
        require(to.kind == HOST || from.kind == HOST || (to.pitch | from.pitch).is_multiple_of(512), INVALID_VALUE)?;
        let base = |side: Side| if side.kind == HOST { side.host } else { side.device };
        let start = |side: Side| base(side) + (side.y * side.pitch + side.x) as u64;
        driver.copy(s, [to, from].map(|side| (start(side), side.pitch)), width, height)?;
    }
    cuMemsetD8Async(to: u64, value: u8, count: usize, s: usize) { driver.fill(s, (to, 0), &[value], count, 1)? }
    cuMemsetD16Async(to: u64, value: u16, count: usize, s: usize) {
        driver.fill(s, (to, 0), &value.to_le_bytes(), count, 1)?
    }
    cuMemsetD32Async(to: u64, value: u32, count: usize, s: usize) {
        driver.fill(s, (to, 0), &value.to_le_bytes(), count, 1)?
    }
    cuMemsetD2D8Async(to: u64, pitch: usize, value: u8, width: usize, height: usize, s: usize) {
        driver.fill(s, (to, pitch), &[value], width, height)?
    }

    cuStreamCreateWithPriority(out: &mut usize, flags: u32, _priority: i32) {
        *out = driver.fresh();
        driver.streams.insert(*out, (flags == 0, 0));
    }
    cuStreamDestroy_v2(s: usize) { driver.streams.remove(&s).ok_or(INVALID_HANDLE)?; }
    cuStreamSynchronize(s: usize) { driver.before(s).and_then(|work| driver.finish(work))?; }
    cuStreamQuery(s: usize) { require(driver.before(s).and_then(|work| driver.finish(work))?, NOT_READY)? }
    cuStreamWaitEvent(s: usize, event: usize, _flags: u32) {
        driver.queue(s, driver.event(event)?, Box::new(|_| Ok(())))?;
    }
    cuLaunchHostFunc(s: usize, function: extern "C" fn(usize), data: usize) {
        driver.queue(s, 0, Box::new(move |_| {
            function(data);
            Ok(())
        }))?;
    }
    cuStreamAddCallback(s: usize, callback: extern "C" fn(usize, u32, usize), data: usize, _flags: u32) {
        let work = driver.queue(s, 0, Box::new(move |driver| {
            callback(s, if driver.faulted { ILLEGAL_ADDRESS } else { 0 }, data);
            Ok(())
        }))?;
        driver.callbacks.insert(work);
    }
    cuEventCreate(out: &mut usize, _flags: u32) {
        *out = driver.fresh();
        driver.events.insert(*out, 0);
    }
    cuEventDestroy_v2(event: usize) { driver.events.remove(&event).ok_or(INVALID_HANDLE)?; }
    cuEventRecord(event: usize, s: usize) {
        driver.event(event)?;
        driver.times.remove(&event);
        let work = driver.queue(s, 0, Box::new(move |driver| {
            driver.times.insert(event, Instant::now());
            Ok(())
        }))?;
        driver.events.insert(event, work);
    }
    cuEventSynchronize(event: usize) { driver.finish(vec![driver.event(event)?])?; }
    cuEventQuery(event: usize) {
        let work = driver.event(event)?;
        require(if *BUSY { !driver.queued.contains_key(&work) } else { driver.finish(vec![work])? }, NOT_READY)?
    }
    cuEventElapsedTime(out: &mut f32, start: usize, end: usize) {
        let (start, end) = driver.times.get(&start).zip(driver.times.get(&end)).ok_or(NOT_READY)?;
        *out = (*end - *start).as_secs_f32() * 1e3;
    }

    cuModuleLoadDataEx(out: &mut usize, ptx: *const c_char) {
        driver.finish(driver.queued.keys().copied().collect())?;
        let ptx = CStr::from_ptr(ptx).to_string_lossy().into_owned();
        let target = ptx.split_once(".target sm_").and_then(|(_, rest)| rest.split_whitespace().next()?.parse().ok());
        require(target.is_some_and(|sm: u32| sm <= 86), INVALID_PTX)?;
        *out = driver.fresh();
        driver.modules.insert(*out, (driver.cpu.load(&ptx).map_err(|_| INVALID_PTX)?, ptx));
    }
    cuModuleUnload(module: usize) {
        let (module, _) = driver.modules.remove(&module).ok_or(INVALID_HANDLE)?;
        driver.cpu.unload(module).map_err(|_| INVALID_HANDLE)?;
    }
    cuModuleGetFunction(out: &mut usize, module: usize, name: *const c_char) {
        *out = driver.function(module, &CStr::from_ptr(name).to_string_lossy())?
    }
    cuModuleGetGlobal_v2(out: &mut u64, _size: usize, module: usize, name: *const c_char) {
        let module = driver.modules.get(&module).ok_or(INVALID_HANDLE)?.0;
        *out = driver.cpu.variable(module, &CStr::from_ptr(name).to_string_lossy()).map_err(|_| NOT_FOUND)?;
    }
    cuFuncSetAttribute(f: usize, which: u32, value: u32) {
        const MAX_DYNAMIC_SHARED_SIZE_BYTES: u32 = 8;
        require(which == MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= 99 << 10, INVALID_VALUE)?;
        driver.functions.get_mut(&f).ok_or(INVALID_HANDLE)?.shared = value;
    }
    cuFuncGetAttribute(out: &mut u32, which: u32, _f: usize) {
        const NUM_REGS: u32 = 4;
        require(which == NUM_REGS, INVALID_VALUE).map(|()| *out = 24)?
    }
    cuOccupancyMaxActiveBlocksPerMultiprocessor(out: &mut u32, f: usize, threads: u32, shared: usize) {
        let allowed = shared as u32 <= driver.functions.get(&f).ok_or(INVALID_HANDLE)?.shared;
        *out = if allowed { (2048 / threads).min(16).min((100 << 10) / shared.max(1) as u32) } else { 0 };
    }
    cuLaunchKernel(
        f: usize, gx: u32, gy: u32, gz: u32, x: u32, y: u32, z: u32,
        shared: u32, s: usize, params: *const *const u8, extra: usize
    ) {
        let function = driver.functions.get(&f).ok_or(INVALID_HANDLE)?;
        require(shared <= function.shared && extra == 0, INVALID_VALUE)?;
        if !*IDLE {
            let Function { module, entry, params: sizes, .. } = function.clone();
            let read = |(index, size)| std::slice::from_raw_parts(*params.add(index), size).to_vec();
            let params: Vec<_> = sizes.into_iter().enumerate().map(read).collect();
            driver.queue(s, 0, Box::new(move |driver| {
                let (grid, block, params) = ([gx, gy, gz], [x, y, z], &params[..]);
                driver.cpu.launch(module, &Dispatch { entry: &entry, grid, block, shared, params }).map(drop)
            }))?;
        }
    }
}
