//! The calls that work. `docs/hip.md` lists the same ones.

use std::ffi::{c_char, c_int};
use std::ptr::null;

use half::f16;
use rdna2ptx::device::Memory;

use crate::api::copy::When::{Now, Queued};
use crate::api::copy::{INFERRED, copy, copy_rows, fill, fill_rows, from_symbol, to_symbol};
use crate::api::device::{CONTEXT, answer};
use crate::api::launch::Arguments::{self, Each};
use crate::api::launch::{GridUnit, Pointers, Shape};
use crate::api::properties::{Revision0, Revision600};
use crate::api::stream::{Callback, HostFunction, PER_THREAD, per_thread};
use crate::api::{device, event, function, launch, memory, module, pointer, properties, stream};
use crate::error::{self, Result, report, require, run_call};
use crate::foreign::{Dim3, In, Out};
use crate::handles::Handle;
use crate::status::Status;
use crate::{loaded, runtime};

// Registration. Parameters that mean nothing are left off the end, here and below, which the C ABI allows.
calls! {
    with run_call;
    "4.2" __hipUnregisterFatBinary(module: Handle) => module::unregister(module);
    "4.2" __hipRegisterFunction(module: Handle, host: usize, _symbol: usize, name: In<u8>)
        => module::register_kernel(module, host, name);
    "4.2" __hipRegisterVar(module: Handle, host: usize, name: In<u8>) => module::register_variable(module, host, name);
    "4.2" __hipRegisterManagedVar(module: Handle, out: Out<u64>, first: u64, name: In<u8>, size: usize, align: u32)
        => module::register_managed(module, out, first, name, size, align);
}
export!("4.2" fn __hipRegisterFatBinary(wrapper: In<module::Wrapper>) -> Handle {
    value_of("__hipRegisterFatBinary", 0, || module::register(wrapper))
});

// Launches.
calls! {
    "4.2" __hipPushCallConfiguration(grid: Dim3, block: Dim3, shared: usize, stream: Handle)
        => launch::push(Shape { grid, block, shared, stream });
    "4.2" __hipPopCallConfiguration(grid: Out<Dim3>, block: Out<Dim3>, shared: Out<usize>, stream: Out<Handle>)
        => launch::pop(grid, block, shared, stream);
    "4.2" hipConfigureCall(grid: Dim3, block: Dim3, shared: usize, stream: Handle)
        => launch::push(Shape { grid, block, shared, stream });
    "4.2" hipSetupArgument(value: In<u8>, size: usize, offset: usize) => launch::stage(value, size, offset);
    "4.2" hipLaunchByPtr(f: Handle) => launch::staged(f);
    "4.2" hipLaunchKernel(f: Handle, grid: Dim3, block: Dim3, args: Pointers, shared: usize, stream: Handle)
        => launch::launch(f, Shape { grid, block, shared, stream }, Each(args));
    "5.2" hipLaunchKernel_spt(f: Handle, grid: Dim3, block: Dim3, args: Pointers, shared: usize, stream: Handle)
        => launch::launch(f, Shape { grid, block, shared, stream: per_thread(stream) }, Each(args));
    "4.2" hipExtLaunchKernel(f: Handle, grid: Dim3, block: Dim3, args: Pointers, shared: usize, stream: Handle,
        start: Handle, end: Handle)
        => launch::timed(f, Shape { grid, block, shared, stream }, GridUnit::Workgroups, Each(args), [start, end]);
    "6.5" hipLaunchKernelExC(config: In<launch::Config>, f: Handle, args: Pointers)
        => launch::configured(config, f, args);
    "4.2" hipModuleLaunchKernel(
        f: Handle, gx: u32, gy: u32, gz: u32, x: u32, y: u32, z: u32,
        shared: u32, stream: Handle, args: Pointers, extra: Pointers
    ) => {
        let shape = Shape { grid: Dim3([gx, gy, gz]), block: Dim3([x, y, z]), shared: shared as usize, stream };
        launch::launch(f, shape, Arguments::either(args, extra)?)
    };
}

/// The names of the launch whose grid counts work-items. Two of them are C++'s.
macro_rules! launches_by_items {
    ($($name:ident)*) => {calls! {$(
        "4.2" $name(
            f: Handle, gx: u32, gy: u32, gz: u32, x: u32, y: u32, z: u32,
            shared: usize, stream: Handle, args: Pointers, extra: Pointers, start: Handle, end: Handle
        ) => {
            let shape = Shape { grid: Dim3([gx, gy, gz]), block: Dim3([x, y, z]), shared, stream };
            launch::timed(f, shape, GridUnit::WorkItems, Arguments::either(args, extra)?, [start, end])
        };
    )*}};
}
launches_by_items! {
    hipExtModuleLaunchKernel
    _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j
    hipHccModuleLaunchKernel
    _Z24hipHccModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_
}

// Modules, functions and occupancy.
calls! {
    "4.2" hipModuleLoad(out: Out<Handle>, path: In<u8>) => out.with(|| module::load_file(path));
    "4.2" hipModuleLoadData(out: Out<Handle>, image: In<u8>) => out.with(|| module::load(image));
    "4.2" hipModuleLoadDataEx(out: Out<Handle>, image: In<u8>) => out.with(|| module::load(image));
    "7.1" hipModuleLoadFatBinary(out: Out<Handle>, image: In<u8>) => out.with(|| module::load(image));
    "4.2" hipModuleUnload(module: Handle) => module::unload(module);
    "4.2" hipModuleGetFunction(out: Out<Handle>, module: Handle, name: In<u8>)
        => out.with(|| loaded::get()?.function_named(module, name.text()?));
    "4.2" hipModuleGetGlobal(start: Out<u64>, size: Out<u64>, module: Handle, name: In<u8>)
        => module::global(start, size, module, name);
    "6.2" hipGetFuncBySymbol(out: Out<Handle>, f: Handle) => out.with(|| loaded::get()?.function(f).map(|_| f));
    "4.2" hipFuncGetAttributes(out: Out<function::Attributes>, f: Handle) => out.with(|| function::attributes(f));
    "4.2" hipFuncGetAttribute(out: Out<c_int>, which: c_int, f: Handle) => out.with(|| function::attribute(f, which));
    "4.2" hipFuncSetAttribute(f: Handle, which: c_int, value: c_int) => function::set_attribute(f, which, value);
    "4.2" hipFuncSetCacheConfig(_f: Handle, preference: u32) => require(preference <= 3);
    "4.2" hipFuncSetSharedMemConfig(_f: Handle, preference: u32) => require(preference <= 2);
    "4.2" hipOccupancyMaxActiveBlocksPerMultiprocessor(out: Out<c_int>, f: Handle, threads: c_int, shared: usize)
        => out.with(|| function::resident_blocks(f, threads, shared));
    "4.2" hipOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(out: Out<c_int>, f: Handle, threads: c_int,
        shared: usize)
        => out.with(|| function::resident_blocks(f, threads, shared));
    "4.2" hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(out: Out<c_int>, f: Handle, threads: c_int, shared: usize)
        => out.with(|| function::resident_blocks(f, threads, shared));
    "4.2" hipModuleOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(out: Out<c_int>, f: Handle, threads: c_int,
        shared: usize)
        => out.with(|| function::resident_blocks(f, threads, shared));
    "4.2" hipOccupancyMaxPotentialBlockSize(grid: Out<u32>, block: Out<u32>, f: Handle, shared: usize, limit: c_int)
        => function::best_block(grid, block, f, shared, limit);
    "4.2" hipModuleOccupancyMaxPotentialBlockSize(grid: Out<u32>, block: Out<u32>, f: Handle, shared: usize,
        limit: c_int)
        => function::best_block(grid, block, f, shared, limit);
    "4.2" hipModuleOccupancyMaxPotentialBlockSizeWithFlags(grid: Out<u32>, block: Out<u32>, f: Handle, shared: usize,
        limit: c_int)
        => function::best_block(grid, block, f, shared, limit);
}
export!("4.2" fn hipKernelNameRef(f: Handle) -> *const c_char {
    value_of("hipKernelNameRef", null(), || Ok(loaded::get()?.function(f)?.name.as_ptr()))
});
export!("4.2" fn hipKernelNameRefByPtr(f: Handle) -> *const c_char { hipKernelNameRef(f) });

// Memory.
calls! {
    "4.2" hipMalloc(out: Out<u64>, size: usize) => memory::allocate(out, size, Memory::Device, 0);
    "4.2" hipExtMallocWithFlags(out: Out<u64>, size: usize, flags: u32)
        => memory::allocate(out, size, memory::kind_for(flags)?, flags);
    "4.2" hipMallocPitch(out: Out<u64>, pitch: Out<usize>, width: usize, height: usize)
        => memory::allocate_rows(out, pitch, width, height);
    "4.2" hipMemAllocPitch(out: Out<u64>, pitch: Out<usize>, width: usize, height: usize)
        => memory::allocate_rows(out, pitch, width, height);
    "5.1" hipMallocAsync(out: Out<u64>, size: usize, s: Handle) => memory::allocate_in(out, size, s);
    "4.2" hipMallocManaged(out: Out<u64>, size: usize, flags: u32)
        => memory::allocate(out, size, Memory::Managed, flags);
    "4.2" hipHostMalloc(out: Out<u64>, size: usize, flags: u32) => memory::allocate(out, size, Memory::Pinned, flags);
    "4.2" hipHostAlloc(out: Out<u64>, size: usize, flags: u32) => memory::allocate(out, size, Memory::Pinned, flags);
    "6.3" hipExtHostAlloc(out: Out<u64>, size: usize, flags: u32) => memory::allocate(out, size, Memory::Pinned, flags);
    "4.2" hipMallocHost(out: Out<u64>, size: usize) => memory::allocate(out, size, Memory::Pinned, 0);
    "4.2" hipMemAllocHost(out: Out<u64>, size: usize) => memory::allocate(out, size, Memory::Pinned, 0);
    "4.2" hipFree(start: u64) => memory::free(start);
    "4.2" hipHostFree(start: u64) => memory::free(start);
    "4.2" hipFreeHost(start: u64) => memory::free(start);
    "5.1" hipFreeAsync(start: u64, s: Handle) => memory::free_async(start, s);
    "4.2" hipHostRegister(start: u64, size: usize, flags: u32) => memory::register(start, size, flags);
    "4.2" hipHostUnregister(start: u64) => memory::unregister(start);
    "4.2" hipMemGetInfo(free: Out<u64>, total: Out<u64>) => memory::measure(free, total);
    "4.2" hipMemPrefetchAsync(start: u64, size: usize, d: c_int, s: Handle)
        => stream::get(s).and_then(|_| memory::hint(start, size, d));
    "4.2" hipMemAdvise(start: u64, size: usize, advice: c_int, d: c_int) => memory::advise(start, size, advice, d);
    "4.2" hipHostGetDevicePointer(out: Out<u64>, host: u64) => out.with(|| pointer::device_address(host));
    "4.2" hipHostGetFlags(out: Out<u32>, host: u64) => out.with(|| pointer::host_flags(host));
    "4.2" hipPointerGetAttributes(out: Out<pointer::Attributes>, address: u64)
        => out.with(|| pointer::attributes(address));
    "5.0" hipPointerGetAttribute(out: Out<u64>, which: c_int, address: u64) => pointer::attribute(out, which, address);
    "4.2" hipMemGetAddressRange(start: Out<u64>, size: Out<u64>, address: u64) => pointer::range(start, size, address);
    "4.2" hipGetSymbolAddress(out: Out<u64>, symbol: usize) => out.with(|| Ok(loaded::get()?.variable(symbol)?.start));
    "4.2" hipGetSymbolSize(out: Out<u64>, symbol: usize)
        => out.with(|| loaded::get()?.variable(symbol).map(|at| at.end - at.start));
}

// Copies.
calls! {
    "4.2" hipMemcpy(to: u64, from: u64, size: usize, way: c_int) => copy(to, from, size, way, Now(0));
    "5.2" hipMemcpy_spt(to: u64, from: u64, size: usize, way: c_int) => copy(to, from, size, way, Now(PER_THREAD));
    "4.2" hipMemcpyWithStream(to: u64, from: u64, size: usize, way: c_int, s: Handle)
        => copy(to, from, size, way, Now(s));
    "4.2" hipMemcpyAsync(to: u64, from: u64, size: usize, way: c_int, s: Handle)
        => copy(to, from, size, way, Queued(s));
    "5.2" hipMemcpyAsync_spt(to: u64, from: u64, size: usize, way: c_int, s: Handle)
        => copy(to, from, size, way, Queued(per_thread(s)));
    "4.2" hipMemcpyHtoD(to: u64, from: u64, size: usize) => copy(to, from, size, INFERRED, Now(0));
    "4.2" hipMemcpyDtoH(to: u64, from: u64, size: usize) => copy(to, from, size, INFERRED, Now(0));
    "4.2" hipMemcpyDtoD(to: u64, from: u64, size: usize) => copy(to, from, size, INFERRED, Now(0));
    "4.2" hipMemcpyHtoDAsync(to: u64, from: u64, size: usize, s: Handle) => copy(to, from, size, INFERRED, Queued(s));
    "4.2" hipMemcpyDtoHAsync(to: u64, from: u64, size: usize, s: Handle) => copy(to, from, size, INFERRED, Queued(s));
    "4.2" hipMemcpyDtoDAsync(to: u64, from: u64, size: usize, s: Handle) => copy(to, from, size, INFERRED, Queued(s));
    "4.2" hipMemcpyPeer(to: u64, a: c_int, from: u64, b: c_int, size: usize)
        => device::check(a | b).and_then(|()| copy(to, from, size, INFERRED, Now(0)));
    "4.2" hipMemcpyPeerAsync(to: u64, a: c_int, from: u64, b: c_int, size: usize, s: Handle)
        => device::check(a | b).and_then(|()| copy(to, from, size, INFERRED, Queued(s)));
    "4.2" hipMemcpy2D(to: u64, to_pitch: usize, from: u64, pitch: usize, width: usize, height: usize, way: c_int)
        => copy_rows((to, to_pitch), (from, pitch), width, height, way, Now(0));
    "5.2" hipMemcpy2D_spt(to: u64, to_pitch: usize, from: u64, pitch: usize, width: usize, height: usize, way: c_int)
        => copy_rows((to, to_pitch), (from, pitch), width, height, way, Now(PER_THREAD));
    "4.2" hipMemcpy2DAsync(to: u64, to_pitch: usize, from: u64, pitch: usize, width: usize, height: usize, way: c_int,
        s: Handle)
        => copy_rows((to, to_pitch), (from, pitch), width, height, way, Queued(s));
    "5.3" hipMemcpy2DAsync_spt(to: u64, to_pitch: usize, from: u64, pitch: usize, width: usize, height: usize,
        way: c_int, s: Handle)
        => copy_rows((to, to_pitch), (from, pitch), width, height, way, Queued(per_thread(s)));
    "4.2" hipMemcpyToSymbol(symbol: usize, from: u64, size: usize, offset: usize, way: c_int)
        => to_symbol(symbol, from, size, offset, way, Now(0));
    "5.2" hipMemcpyToSymbol_spt(symbol: usize, from: u64, size: usize, offset: usize, way: c_int)
        => to_symbol(symbol, from, size, offset, way, Now(PER_THREAD));
    "4.2" hipMemcpyToSymbolAsync(symbol: usize, from: u64, size: usize, offset: usize, way: c_int, s: Handle)
        => to_symbol(symbol, from, size, offset, way, Queued(s));
    "5.3" hipMemcpyToSymbolAsync_spt(symbol: usize, from: u64, size: usize, offset: usize, way: c_int, s: Handle)
        => to_symbol(symbol, from, size, offset, way, Queued(per_thread(s)));
    "4.2" hipMemcpyFromSymbol(to: u64, symbol: usize, size: usize, offset: usize, way: c_int)
        => from_symbol(to, symbol, size, offset, way, Now(0));
    "5.2" hipMemcpyFromSymbol_spt(to: u64, symbol: usize, size: usize, offset: usize, way: c_int)
        => from_symbol(to, symbol, size, offset, way, Now(PER_THREAD));
    "4.2" hipMemcpyFromSymbolAsync(to: u64, symbol: usize, size: usize, offset: usize, way: c_int, s: Handle)
        => from_symbol(to, symbol, size, offset, way, Queued(s));
    "5.3" hipMemcpyFromSymbolAsync_spt(to: u64, symbol: usize, size: usize, offset: usize, way: c_int, s: Handle)
        => from_symbol(to, symbol, size, offset, way, Queued(per_thread(s)));
}

// Fills.
calls! {
    "4.2" hipMemset(to: u64, byte: c_int, count: usize) => fill(to, &[byte as u8], count, Now(0));
    "5.2" hipMemset_spt(to: u64, byte: c_int, count: usize) => fill(to, &[byte as u8], count, Now(PER_THREAD));
    "4.2" hipMemsetAsync(to: u64, byte: c_int, count: usize, s: Handle) => fill(to, &[byte as u8], count, Queued(s));
    "5.3" hipMemsetAsync_spt(to: u64, byte: c_int, count: usize, s: Handle)
        => fill(to, &[byte as u8], count, Queued(per_thread(s)));
    "4.2" hipMemsetD8(to: u64, value: u8, count: usize) => fill(to, &[value], count, Now(0));
    "4.2" hipMemsetD16(to: u64, value: u16, count: usize) => fill(to, &value.to_le_bytes(), count, Now(0));
    "4.2" hipMemsetD32(to: u64, value: u32, count: usize) => fill(to, &value.to_le_bytes(), count, Now(0));
    "4.2" hipMemsetD8Async(to: u64, value: u8, count: usize, s: Handle) => fill(to, &[value], count, Queued(s));
    "4.2" hipMemsetD16Async(to: u64, value: u16, count: usize, s: Handle)
        => fill(to, &value.to_le_bytes(), count, Queued(s));
    "4.2" hipMemsetD32Async(to: u64, value: u32, count: usize, s: Handle)
        => fill(to, &value.to_le_bytes(), count, Queued(s));
    "4.2" hipMemset2D(to: u64, pitch: usize, byte: c_int, width: usize, height: usize)
        => fill_rows((to, pitch), &[byte as u8], width, height, Now(0));
    "5.2" hipMemset2D_spt(to: u64, pitch: usize, byte: c_int, width: usize, height: usize)
        => fill_rows((to, pitch), &[byte as u8], width, height, Now(PER_THREAD));
    "4.2" hipMemset2DAsync(to: u64, pitch: usize, byte: c_int, width: usize, height: usize, s: Handle)
        => fill_rows((to, pitch), &[byte as u8], width, height, Queued(s));
    "5.3" hipMemset2DAsync_spt(to: u64, pitch: usize, byte: c_int, width: usize, height: usize, s: Handle)
        => fill_rows((to, pitch), &[byte as u8], width, height, Queued(per_thread(s)));
}

// Streams and events. No stream ever captures, and the calls that ask say so.
calls! {
    "4.2" hipStreamCreate(out: Out<Handle>) => out.with(|| stream::create(0, 0));
    "4.2" hipStreamCreateWithFlags(out: Out<Handle>, flags: u32) => out.with(|| stream::create(flags, 0));
    "4.2" hipStreamCreateWithPriority(out: Out<Handle>, flags: u32, priority: c_int)
        => out.with(|| stream::create(flags, priority));
    "4.2" hipStreamDestroy(s: Handle) => runtime::opened()?.streams.remove(s);
    "4.2" hipStreamSynchronize(s: Handle) => stream::wait(s);
    "5.2" hipStreamSynchronize_spt(s: Handle) => stream::wait(per_thread(s));
    "4.2" hipStreamQuery(s: Handle) => stream::query(s);
    "5.2" hipStreamQuery_spt(s: Handle) => stream::query(per_thread(s));
    "4.2" hipStreamWaitEvent(s: Handle, e: Handle) => event::follow(s, e);
    "5.2" hipStreamWaitEvent_spt(s: Handle, e: Handle) => event::follow(per_thread(s), e);
    "4.2" hipStreamGetFlags(s: Handle, out: Out<u32>) => out.set(stream::get(s)?.flags);
    "5.2" hipStreamGetFlags_spt(s: Handle, out: Out<u32>) => out.set(stream::get(s)?.flags);
    "4.2" hipStreamGetPriority(s: Handle, out: Out<c_int>) => out.set(stream::get(s)?.priority);
    "5.2" hipStreamGetPriority_spt(s: Handle, out: Out<c_int>) => out.set(stream::get(s)?.priority);
    "4.2" hipStreamGetDevice(s: Handle, out: Out<c_int>) => out.set(stream::get(s).map(|_| 0)?);
    "4.3" hipStreamIsCapturing(s: Handle, out: Out<c_int>) => out.set(stream::get(s).map(|_| 0)?);
    "5.3" hipStreamIsCapturing_spt(s: Handle, out: Out<c_int>) => out.set(stream::get(s).map(|_| 0)?);
    "4.5" hipStreamGetCaptureInfo(s: Handle, out: Out<c_int>) => out.set(stream::get(s).map(|_| 0)?);
    "4.5" hipStreamGetCaptureInfo_v2(s: Handle, out: Out<c_int>) => out.set(stream::get(s).map(|_| 0)?);
    "5.3" hipStreamGetCaptureInfo_spt(s: Handle, out: Out<c_int>) => out.set(stream::get(s).map(|_| 0)?);
    "5.3" hipStreamGetCaptureInfo_v2_spt(s: Handle, out: Out<c_int>) => out.set(stream::get(s).map(|_| 0)?);
    "4.2" hipStreamAddCallback(s: Handle, f: Callback, data: usize, flags: u32) => stream::call_back(s, f, data, flags);
    "5.3" hipStreamAddCallback_spt(s: Handle, f: Callback, data: usize, flags: u32)
        => stream::call_back(per_thread(s), f, data, flags);
    "5.3" hipLaunchHostFunc(s: Handle, f: HostFunction, data: usize) => stream::call(s, f, data);
    "5.3" hipLaunchHostFunc_spt(s: Handle, f: HostFunction, data: usize) => stream::call(per_thread(s), f, data);
    "4.2" hipDeviceGetStreamPriorityRange(least: Out<c_int>, greatest: Out<c_int>) => device::check(0).map(|()| {
        least.offer(stream::LEAST_PRIORITY);
        greatest.offer(stream::GREATEST_PRIORITY);
    });
    "4.2" hipEventCreate(out: Out<Handle>) => out.with(|| event::create(0));
    "4.2" hipEventCreateWithFlags(out: Out<Handle>, flags: u32) => out.with(|| event::create(flags));
    "4.2" hipEventDestroy(e: Handle) => runtime::opened()?.events.remove(e);
    "4.2" hipEventRecord(e: Handle, s: Handle) => event::record(e, s);
    "5.2" hipEventRecord_spt(e: Handle, s: Handle) => event::record(e, per_thread(s));
    "6.4" hipEventRecordWithFlags(e: Handle, s: Handle) => event::record(e, s);
    "4.2" hipEventSynchronize(e: Handle) => event::wait(e);
    "4.2" hipEventQuery(e: Handle) => event::query(e);
    "4.2" hipEventElapsedTime(out: Out<f32>, start: Handle, end: Handle)
        => out.with(|| event::milliseconds(start, end));
}
export!("4.2" fn hipGetStreamDeviceId(s: Handle) -> c_int {
    value_of("hipGetStreamDeviceId", -1, || stream::get(s).map(|_| 0))
});

// The device and its context.
calls! {
    "4.2" hipInit(flags: u32) => require(flags == 0).and(device::check(0));
    "4.2" hipRuntimeGetVersion(out: Out<c_int>) => out.set(device::version());
    "4.2" hipDriverGetVersion(out: Out<c_int>) => out.set(device::version());
    "6.1" hipGetProcAddress(name: In<u8>, out: Out<usize>, version: c_int, flags: u64, found: Out<c_int>)
        => device::entry_point(name, out, version, flags, found);
    "4.2" hipGetDeviceCount(out: Out<c_int>) => out.set(0).and_then(|()| answer(out, 0, 1));
    "4.2" hipGetDevice(out: Out<c_int>) => answer(out, 0, 0);
    "4.2" hipSetDevice(d: c_int) => device::check(d);
    "4.2" hipDeviceGet(out: Out<c_int>, d: c_int) => answer(out, d, 0);
    "4.2" hipChooseDevice(out: Out<c_int>) => answer(out, 0, 0);
    "4.2" hipChooseDeviceR0000(out: Out<c_int>) => answer(out, 0, 0);
    "6.0" hipChooseDeviceR0600(out: Out<c_int>) => answer(out, 0, 0);
    "4.2" hipGetDeviceProperties(out: Out<Revision0>, d: c_int) => out.with(|| Revision0::of(d));
    "4.2" hipGetDevicePropertiesR0000(out: Out<Revision0>, d: c_int) => out.with(|| Revision0::of(d));
    "6.0" hipGetDevicePropertiesR0600(out: Out<Revision600>, d: c_int) => out.with(|| Revision600::of(d));
    "4.2" hipDeviceGetAttribute(out: Out<c_int>, which: c_int, d: c_int)
        => out.with(|| properties::attribute(which, d));
    "4.2" hipDeviceGetName(out: Out<u8>, size: c_int, d: c_int) => out.set_text(&properties::name(d)?, size);
    "4.2" hipDeviceGetPCIBusId(out: Out<u8>, size: c_int, d: c_int) => device::bus_id(out, size, d);
    "5.1" hipDeviceGetUuid(out: Out<[u8; 16]>, d: c_int) => out.set(device::select(d)?.uuid);
    "4.2" hipDeviceTotalMem(out: Out<u64>, d: c_int) => out.set(device::select(d)?.memory);
    "4.2" hipDeviceComputeCapability(major: Out<c_int>, minor: Out<c_int>, d: c_int)
        => properties::arch(d).map(properties::capability).and_then(|both| major.set(both.0).and(minor.set(both.1)));
    "4.2" hipDeviceCanAccessPeer(out: Out<c_int>, a: c_int, b: c_int) => answer(out, a | b, 0);
    "4.2" hipDeviceGetLimit(out: Out<usize>, which: c_int) => out.with(|| device::limit(which));
    "5.3" hipDeviceSetLimit(which: c_int, value: usize) => device::set_limit(which, value);
    "4.2" hipGetDeviceFlags(out: Out<u32>) => out.set(device::flags());
    "4.2" hipSetDeviceFlags(flags: u32) => device::set_flags(flags);
    "4.2" hipDeviceSetCacheConfig(preference: u32) => require(preference <= 3);
    "4.2" hipDeviceGetCacheConfig(out: Out<u32>) => out.set(0);
    "4.2" hipDeviceSynchronize() => device::wait();
    "4.2" hipDeviceReset() => device::reset();
    "4.2" hipCtxCreate(out: Out<Handle>, _flags: u32, d: c_int) => answer(out, d, CONTEXT);
    "4.2" hipCtxDestroy(context: Handle) => device::check_context(context);
    "4.2" hipCtxGetCurrent(out: Out<Handle>) => answer(out, 0, CONTEXT);
    "4.2" hipCtxSetCurrent(context: Handle) => device::check_context(if context == 0 { CONTEXT } else { context });
    "4.2" hipCtxPushCurrent(context: Handle) => device::check_context(context);
    "4.2" hipCtxPopCurrent(out: Out<Handle>) => device::check(0).map(|()| out.offer(CONTEXT));
    "4.2" hipCtxGetDevice(out: Out<c_int>) => answer(out, 0, 0);
    "4.2" hipCtxSynchronize() => device::wait();
    "4.2" hipDevicePrimaryCtxRetain(out: Out<Handle>, d: c_int) => answer(out, d, CONTEXT);
    "4.2" hipDevicePrimaryCtxRelease(d: c_int) => device::check(d);
    "4.2" hipDevicePrimaryCtxGetState(d: c_int, flags: Out<u32>, active: Out<c_int>)
        => device::check(d).map(|()| {
            flags.offer(0);
            active.offer(1);
        });
}

// Errors.
calls! {
    "5.3" hipDrvGetErrorName(status: Status, out: Out<*const c_char>)
        => out.set(status.words().ok_or(Status::InvalidValue)?[0].as_ptr());
    "5.3" hipDrvGetErrorString(status: Status, out: Out<*const c_char>)
        => out.set(status.words().ok_or(Status::InvalidValue)?[1].as_ptr());
}
export!("4.2" fn hipGetLastError() -> Status { error::take_last_error() });
export!("6.0" fn hipExtGetLastError() -> Status { error::take_last_status() });
export!("4.2" fn hipPeekAtLastError() -> Status { error::peek_last_error() });
export!("4.2" fn hipGetErrorName(status: Status) -> *const c_char {
    status.words().map_or(c"hipErrorUnknown", |words| words[0]).as_ptr()
});
export!("4.2" fn hipGetErrorString(status: Status) -> *const c_char {
    status.words().map_or(c"unknown error", |words| words[1]).as_ptr()
});

// Host code from older compilers converts `_Float16` through these.
export!("4.2" fn __gnu_h2f_ieee(bits: u16) -> f32 { f16::from_bits(bits).to_f32() });
export!("4.2" fn __gnu_f2h_ieee(value: f32) -> u16 { f16::from_f32(value).to_bits() });

/// Runs a call that returns a value in place of a status.
fn value_of<T>(call: &str, mut value: T, body: impl FnOnce() -> Result<T>) -> T {
    run_call(call, || body().map(|result| value = result));
    value
}
