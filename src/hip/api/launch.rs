//! Launches: a kernel, a shape and the program's arguments in; a request to the launcher out.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use rdna2ptx::container::{Arg, Kernel};
use rdna2ptx::device::{Argument, Launcher, Request};
use rdna2ptx::{Observers, Synchronization};
use smallvec::SmallVec;

use super::event;
use crate::error::{Result, require};
use crate::foreign::{Dim3, In, Out};
use crate::handles::Handle;
use crate::observers::{StreamKey, passes_host_memory};
use crate::status::Status;
use crate::{loaded, lock, runtime};

/// What stands between `<<<` and `>>>`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Shape {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared: usize,
    pub stream: Handle,
}

/// An array of pointers.
pub type Pointers = In<In<u8>>;

#[derive(Clone, Copy)]
pub enum Arguments<'a> {
    /// A pointer to each.
    Each(Pointers),
    /// One block, laid out as the kernel reads it. As in AMD's runtime, its stated size is not looked at.
    Block(In<u8>),
    /// The block that `hipSetupArgument` built.
    Staged(&'a [u8]),
}

impl<'a> Arguments<'a> {
    /// The arguments of the module API, which takes either of two lists.
    pub fn either(each: Pointers, extra: Pointers) -> Result<Self> {
        const BUFFER_POINTER: usize = 1;
        const BUFFER_SIZE: usize = 2;
        const END: usize = 3;
        if extra.is_null() {
            return Ok(Self::Each(each));
        }
        require(each.is_null())?;
        let mut found = Self::Each(each);
        for index in (0..).step_by(2) {
            match extra.at(index)?.address() {
                BUFFER_POINTER => found = Self::Block(extra.at(index + 1)?),
                BUFFER_SIZE => {}
                END => break,
                _ => return Err(Status::InvalidValue.into()),
            }
        }
        Ok(found)
    }

    fn bytes(self, index: usize, arg: &Arg) -> Result<&'a [u8]> {
        let (offset, size) = (arg.offset as usize, arg.size as usize);
        match self {
            Self::Each(pointers) => pointers.at(index)?.slice(0, size),
            Self::Block(block) => block.slice(offset, size),
            Self::Staged(block) => Ok(block.get(offset..offset + size).ok_or(Status::InvalidValue)?),
        }
    }
}

/// What the dimensions of a grid count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GridUnit {
    Workgroups,
    WorkItems,
}

/// Returns the number of workgroups, their size, and the size of a partial last one or 0.
///
/// AMD's runtime converts every grid to work-items. It then shrinks a block that exceeds the grid, and replaces any
/// block by the one that the kernel requires.
fn compute_workgroups(kernel: &Kernel, shape: Shape, unit: GridUnit) -> Result<[[u32; 3]; 3]> {
    let Shape { grid: Dim3(grid), block: Dim3(block), .. } = shape;
    if grid.contains(&0) || block.contains(&0) {
        return Err(Status::InvalidConfiguration.into());
    }
    if unit == GridUnit::Workgroups && kernel.required_block.is_none_or(|required| required == block) {
        return Ok([grid, block, [0; 3]]);
    }
    let count_items = |axis: usize| grid[axis].checked_mul(if unit == GridUnit::Workgroups { block[axis] } else { 1 });
    let [Some(x), Some(y), Some(z)] = [0, 1, 2].map(count_items) else {
        let reason = format_args!("grid {grid:?} of blocks {block:?} has 2^32 or more work-items in a dimension");
        return Err(Status::InvalidConfiguration.because(reason));
    };
    let items = [x, y, z];
    let block = kernel.required_block.unwrap_or([0, 1, 2].map(|axis| block[axis].min(items[axis])));
    let grid = [0, 1, 2].map(|axis| items[axis].div_ceil(block[axis]));
    Ok([grid, block, [0, 1, 2].map(|axis| items[axis] % block[axis])])
}

pub fn launch(function: Handle, shape: Shape, given: Arguments<'_>) -> Result<()> {
    submit_launch(function, shape, GridUnit::Workgroups, given)
}

/// Every launch reaches its stream through this function.
fn submit_launch(function: Handle, shape: Shape, unit: GridUnit, given: Arguments<'_>) -> Result<()> {
    let (runtime, key, mut loaded) = (runtime::get()?, StreamKey::new(shape.stream)?, loaded::get()?);
    let (loaded::Function { program, kernel, args, .. }, programs) = loaded.get_function_and_programs(function)?;
    let [grid, block, remainder] = compute_workgroups(kernel, shape, unit)?;
    for (index, (arg, value)) in kernel.explicit_args().zip(&mut *args).enumerate() {
        let bytes = given.bytes(index, arg)?;
        match value {
            Argument::Value(value) => bytes.clone_into(value),
            Argument::Buffer(pointer) => *pointer = bytes.try_into().map_or(0, u64::from_le_bytes),
            Argument::Lds(size) => *size = bytes.try_into().map_or(0, u32::from_le_bytes),
        }
    }
    let shared = shape.shared.try_into().unwrap_or(u32::MAX);
    let request = Request { kernel: &kernel.name, grid, block, shared, args };
    let add_programs = |launcher: &mut Launcher<'static>| programs.add_small_binaries(launcher);
    let (mut launcher, mut tracker, queues) = (lock(&runtime.launcher), lock(&runtime.observers), &*runtime.queues);
    let (has_host_memory, passes_host_memory) = {
        let allocations = lock(&runtime.allocations);
        (allocations.has_host_memory(), passes_host_memory(&allocations, request.args))
    };
    // What is known before the kernel is translated spares it a second translation.
    launcher.set_observers(if passes_host_memory { Observers::Host } else { Observers::None });
    let mut launched = Default::default();
    let add_observers = |kernel: Synchronization| {
        let observers = tracker.begin_launch(queues, &key, kernel)?;
        let reaches_host = passes_host_memory || has_host_memory && kernel.loads_pointers;
        launched = (kernel, if reaches_host { Observers::Host } else { observers });
        Ok(launched.1)
    };
    let result =
        launcher.enqueue_partial(*program, &request, remainder, &key.stream.queue, add_observers, add_programs);
    launcher.set_observers(Observers::None);
    result?;
    Ok(tracker.end_launch(queues, &key, launched.0, launched.1)?)
}

/// A launch between two events, either of which may be absent.
pub fn timed(function: Handle, shape: Shape, unit: GridUnit, given: Arguments<'_>, events: [Handle; 2]) -> Result<()> {
    let record = |event| if event == 0 { Ok(()) } else { event::record(event, shape.stream) };
    record(events[0])?;
    submit_launch(function, shape, unit, given)?;
    record(events[1])
}

/// `hipLaunchConfig_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Config {
    shape: Shape,
    attributes: usize,
    attribute_count: u32,
}

pub fn configured(config: In<Config>, function: Handle, each: Pointers) -> Result<()> {
    match config.at(0)? {
        Config { shape, attribute_count: 0, .. } => launch(function, shape, Arguments::Each(each)),
        _ => Err(Status::NotSupported.because("launch attributes are not supported")),
    }
}

/// A shape that waits for its launch, and the arguments staged so far. An argument's own code may launch, so they nest.
type Pending = SmallVec<[(Shape, Vec<u8>); 2]>;

thread_local! {
    /// Without a destructor, so that a program can still launch while it exits.
    static PENDING: RefCell<ManuallyDrop<Pending>> = const { RefCell::new(ManuallyDrop::new(Pending::new_const())) };
}

pub fn push(shape: Shape) -> Result<()> {
    PENDING.with_borrow_mut(|pending| pending.push((shape, Vec::new())));
    Ok(())
}

fn take() -> Result<(Shape, Vec<u8>)> {
    Ok(PENDING.with_borrow_mut(|pending| pending.pop()).ok_or(Status::MissingConfiguration)?)
}

pub fn pop(grid: Out<Dim3>, block: Out<Dim3>, shared: Out<usize>, stream: Out<Handle>) -> Result<()> {
    let (shape, _) = take()?;
    grid.set(shape.grid).and(block.set(shape.block)).and(shared.set(shape.shared)).and(stream.set(shape.stream))
}

pub fn stage(value: In<u8>, size: usize, offset: usize) -> Result<()> {
    const LARGEST_BLOCK: usize = 1 << 20;
    require(offset.saturating_add(size) <= LARGEST_BLOCK)?;
    PENDING.with_borrow_mut(|pending| {
        let (_, block) = pending.last_mut().ok_or(Status::MissingConfiguration)?;
        block.resize(block.len().max(offset + size), 0);
        value.slice(0, size).map(|bytes| block[offset..][..size].copy_from_slice(bytes))
    })
}

pub fn staged(function: Handle) -> Result<()> {
    let (shape, block) = take()?;
    launch(function, shape, Arguments::Staged(&block))
}
