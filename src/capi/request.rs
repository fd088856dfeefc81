//! What a C caller asks for, and the calls of the Rust library that answer it.

use std::ffi::{CStr, c_char, c_void};
use std::slice;
use std::thread::{self, JoinHandle};

use rayon::{ThreadBuilder, ThreadPoolBuilder};
use rdna2ptx::Observers;
use rdna2ptx::container::{Binary, CodeObject, RawShader};
use rdna2ptx::{TranslateError, translate};

use crate::Result;
use crate::translation::Owned;

/// How to translate. A field that is zero has its default, which assumes nothing of the launch.
#[repr(C)]
pub struct Options {
    /// The AMD target to take from a file, such as "gfx1030". The default is the one that translates best.
    pub arch: *const c_char,
    /// Translate only the kernel of this mangled name, from the first code object that has it.
    pub kernel: *const c_char,
    /// Otherwise, which of the target's code objects to translate. A translation says how many there are.
    pub object: usize,
    /// The NVIDIA target: 86 for sm_86. The default is 90.
    pub sm: u32,
    /// Promises the workgroup's shape. Promises buy faster code.
    pub block: [u32; 3],
    /// Promises that every pointer argument is a multiple of this power of two.
    pub align: u32,
    /// With `promise_lds`, promises how many bytes of dynamic LDS the launch asks for.
    pub dynamic_lds: u32,
    /// See `dynamic_lds`.
    pub promise_lds: bool,
    /// Promises that no byte is reached through two pointer arguments, or through one and the code object's data.
    pub disjoint: bool,
    /// Give the plain lockstep translation.
    pub no_opt: bool,
    /// List the kernels that cannot be translated, and translate the others.
    pub keep_going: bool,
    /// A lane's private memory in bytes, for recursion and for bare shaders. The default is 16,384.
    pub scratch: u32,
    /// The most threads to use. The default is 1. They have all ended when the call returns.
    pub threads: u32,
    /// Promises who else may synchronize with a launch while it runs: 0 for anything, 1 for only other kernels on the
    /// same GPU, and 2 for nothing.
    pub observers: u32,
}

/// The registers that go with a bare compute shader.
#[repr(C)]
pub struct Shader {
    /// The processor, such as "gfx1013".
    pub arch: *const c_char,
    /// Lanes in a wave: 32 or 64.
    pub wave_size: u32,
    /// COMPUTE_PGM_RSRC1.
    pub rsrc1: u32,
    /// COMPUTE_PGM_RSRC2.
    pub rsrc2: u32,
    /// COMPUTE_PGM_RSRC3.
    pub rsrc3: u32,
    /// If not 0, one more parameter comes first: a pointer to the guest's memory. Every global address then means that
    /// pointer plus the address's lowest `guest_bits` bits.
    pub guest_bits: u32,
}

#[derive(Default)]
pub struct Request {
    options: rdna2ptx::Options,
    arch: Option<String>,
    object: usize,
    scratch: Option<u32>,
    threads: usize,
}

fn given(number: u32) -> Option<u32> {
    (number != 0).then_some(number)
}

unsafe fn text(pointer: *const c_char) -> Option<String> {
    // SAFETY: the caller passes a terminated string.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_string_lossy().into())
}

pub unsafe fn bytes<'a>(pointer: *const c_void, size: usize) -> Result<&'a [u8]> {
    if pointer.is_null() || isize::try_from(size).is_err() {
        return Err("the bytes are a null pointer, or their size is negative".into());
    }
    // SAFETY: the caller passes that many bytes.
    Ok(unsafe { slice::from_raw_parts(pointer.cast(), size) })
}

pub unsafe fn read(options: *const Options) -> Request {
    // SAFETY: the caller passes valid options, or null.
    let Some(c) = (unsafe { options.as_ref() }) else { return Request::default() };
    // SAFETY: as above.
    let (arch, kernel, defaults) = unsafe { (text(c.arch), text(c.kernel), rdna2ptx::Options::default()) };
    let options = rdna2ptx::Options {
        sm: given(c.sm).unwrap_or(defaults.sm),
        kernel,
        block: (c.block != [0; 3]).then(|| c.block.map(|size| size.max(1))),
        align: given(c.align).unwrap_or(defaults.align),
        dynamic_lds: c.promise_lds.then_some(c.dynamic_lds),
        disjoint: c.disjoint,
        observers: match c.observers {
            1 => Observers::Kernels,
            2 => Observers::None,
            _ => Observers::Host,
        },
        optimize: !c.no_opt,
        keep_going: c.keep_going,
        ..defaults
    };
    Request { options, arch, object: c.object, scratch: given(c.scratch), threads: c.threads as usize }
}

pub unsafe fn read_shader(shader: *const Shader) -> Result<RawShader> {
    // SAFETY: the caller passes a valid shader.
    let &Shader { arch, wave_size, rsrc1, rsrc2, rsrc3, guest_bits } =
        unsafe { shader.as_ref() }.ok_or("the shader is null")?;
    // SAFETY: as above.
    let target = unsafe { text(arch) }.ok_or("the shader has no `arch`")?;
    Ok(RawShader { target, wave_size, rsrc1, rsrc2, rsrc3, guest_bits: given(guest_bits) })
}

impl Request {
    pub fn translate_file(&self, bytes: &[u8]) -> Result<Owned> {
        let binary = Binary::parse(bytes)?;
        let objects = binary.objects(self.arch.as_deref().map_or_else(|| binary.best_target(), Ok)?)?;
        let count = objects.len();
        let Some(name) = &self.options.kernel else {
            let absent = || format!("there is no code object {}: the file has {count}", self.object);
            return self.translate(objects.get(self.object).ok_or_else(absent)?.parse()?, count);
        };
        // A code object that cannot be read matters only if the kernel may be in it.
        let mut failure = TranslateError::UnknownKernel(name.clone()).into();
        for object in objects {
            match object.parse() {
                Ok(object) if object.kernel(name).is_some() => return self.translate(object, count),
                Ok(_) => {}
                Err(error) => failure = error.into(),
            }
        }
        Err(failure)
    }

    /// `count` is the number of code objects beside which this one came.
    pub fn translate(&self, mut object: CodeObject<'_>, count: usize) -> Result<Owned> {
        for stack in object.kernels.iter_mut().filter_map(|kernel| kernel.stack.as_mut()) {
            *stack = self.scratch.unwrap_or(*stack);
        }
        let kernels = if self.options.kernel.is_some() { 1 } else { object.kernels.len() };
        let threads = self.threads.min(kernels).max(1);
        let options = rdna2ptx::Options { parallel: threads > 1, ..self.options.clone() };
        let work = || translate(&object, &options);
        let module = if options.parallel { on_pool(threads, work) } else { on_thread(work) }??;
        Ok(Owned::new(&object, count, module))
    }
}

/// Work has threads of its own, so that it asks nothing of the caller's stack.
fn worker() -> thread::Builder {
    thread::Builder::new().stack_size(16 << 20)
}

/// Even a pool of one would leave a record in rayon's global list, which valgrind may report as lost.
fn on_thread<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    // SAFETY: the thread is joined before anything that it borrows can end.
    let outcome = unsafe { worker().spawn_unchecked(work) }?.join();
    Ok(outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
}

/// Runs work on a pool that leaves no thread behind in the caller's process.
fn on_pool<T: Send>(count: usize, work: impl FnOnce() -> T + Send) -> Result<T> {
    /// Scoped threads would be left to end by themselves, and would leak the standard library's note of the caller.
    struct Joined(Vec<JoinHandle<()>>);
    impl Drop for Joined {
        fn drop(&mut self) {
            self.0.drain(..).for_each(|thread| drop(thread.join()));
        }
    }
    let mut threads = Joined(Vec::new());
    let spawn = |member: ThreadBuilder| worker().spawn(|| member.run()).map(|thread| threads.0.push(thread));
    let pool = ThreadPoolBuilder::new().num_threads(count).spawn_handler(spawn).build()?;
    Ok(pool.install(work))
}
