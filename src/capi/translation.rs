//! A translation as plain C data, and the memory behind its pointers.

use std::any::Any;
use std::collections::HashMap;
use std::ffi::c_char;
use std::ptr::null;

use rdna2ptx::container::{self, ArgKind, CodeObject};
use rdna2ptx::{Launch, Module};

/// The outcome of a translation. It never changes, so threads may share it.
#[repr(C)]
pub struct Translation {
    /// Null on success. Otherwise it says what went wrong, and every other field is zero.
    pub error: *const c_char,
    /// The PTX, terminated, as `cuModuleLoadData` takes it. It holds the code object's constants and variables.
    pub ptx: *const c_char,
    /// Its length, without the terminator.
    pub ptx_size: usize,
    /// The AMD target that was translated.
    pub arch: *const c_char,
    /// How many code objects the file has for that target.
    pub object_count: usize,
    /// The entries of the PTX.
    pub kernels: *const Kernel,
    pub kernel_count: usize,
    /// Under `keep_going`, why each of the other kernels was left out.
    pub failures: *const *const c_char,
    pub failure_count: usize,
}

/// How to launch one entry. It takes the AMD kernel's own grid, block and arguments, but for what stands here.
#[repr(C)]
pub struct Kernel {
    /// The AMD kernel's name, mangled.
    pub name: *const c_char,
    /// The name to give `cuModuleGetFunction`. It differs only where PTX cannot spell the kernel's.
    pub entry: *const c_char,
    /// The entry's parameters, which are the kernel's explicit arguments.
    pub parameters: *const Parameter,
    pub parameter_count: usize,
    /// If not zero, the CUDA block to launch in place of the workgroup's shape.
    pub cuda_block: [u32; 3],
    /// The workgroup's size must be a multiple of this. Promising a block lifts the demand.
    pub block_multiple: u32,
    /// The most work-items that a workgroup may have.
    pub max_block_size: u32,
    /// Dynamic shared memory to ask CUDA for, on top of any dynamic LDS that was not promised.
    pub extra_shared: u32,
}

/// A parameter of an entry.
#[repr(C)]
pub struct Parameter {
    /// Where it starts in the AMD kernel's argument block.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// Whether it points to global memory.
    pub is_pointer: bool,
}

/// A translation, and what its pointers point into. C sees only the first field.
#[repr(C)]
pub struct Owned {
    translation: Translation,
    storage: Storage,
}

#[derive(Default)]
struct Storage(Vec<Box<dyn Any>>);

impl Storage {
    fn array<T: 'static>(&mut self, items: Vec<T>) -> (*const T, usize) {
        let view = (items.as_ptr(), items.len());
        self.0.push(Box::new(items));
        view
    }

    fn text(&mut self, text: impl Into<String>) -> *const c_char {
        self.array((text.into() + "\0").into_bytes()).0.cast()
    }

    fn kernel(&mut self, launch: Launch, kernel: &container::Kernel) -> Kernel {
        let parameter = |arg: &container::Arg| Parameter {
            offset: arg.offset,
            size: arg.size,
            is_pointer: arg.kind == ArgKind::Buffer,
        };
        let (parameters, parameter_count) = self.array(kernel.explicit_args().map(parameter).collect());
        Kernel {
            name: self.text(launch.kernel),
            entry: self.text(launch.entry),
            parameters,
            parameter_count,
            cuda_block: launch.cuda_block.unwrap_or_default(),
            block_multiple: launch.block_multiple,
            max_block_size: kernel.max_block_size,
            extra_shared: launch.extra_shared,
        }
    }
}

impl Owned {
    pub fn new(object: &CodeObject<'_>, object_count: usize, module: Module) -> Self {
        let mut storage = Storage::default();
        let by_name: HashMap<_, _> = object.kernels.iter().map(|kernel| (&kernel.name, kernel)).collect();
        let describe = |launch: Launch| {
            let kernel = by_name[&launch.kernel];
            storage.kernel(launch, kernel)
        };
        let kernels = module.kernels.into_iter().map(describe).collect();
        let failures = module.failures.iter().map(|failure| storage.text(failure.to_string())).collect();
        let ((kernels, kernel_count), (failures, failure_count)) = (storage.array(kernels), storage.array(failures));
        let (ptx_size, ptx, arch) = (module.ptx.len(), storage.text(module.ptx), storage.text(&object.target));
        let translation = Translation {
            error: null(),
            ptx,
            ptx_size,
            arch,
            object_count,
            kernels,
            kernel_count,
            failures,
            failure_count,
        };
        Self { translation, storage }
    }

    pub fn failed(error: &str) -> Self {
        let mut storage = Storage::default();
        // SAFETY: every field is a pointer or a number.
        let translation = Translation { error: storage.text(error), ..unsafe { std::mem::zeroed() } };
        Self { translation, storage }
    }
}
