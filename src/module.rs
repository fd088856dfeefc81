//! The result of a translation: PTX text, and how to launch each kernel in it.

use serde::{Deserialize, Serialize};

use crate::{Observers, TranslateError};

/// A translated code object.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Module {
    /// The PTX text.
    pub ptx: String,
    /// One description for each entry, in the order of the text.
    pub kernels: Vec<Launch>,
    /// The kernels left out under [`Options::keep_going`](crate::Options::keep_going).
    pub failures: Vec<TranslateError>,
    /// The IR that [`Options::dump_after`](crate::Options::dump_after) asked for. Its form may change with any release.
    pub dump: String,
}

/// What a launch of one entry needs beyond the AMD kernel's own grid, block and arguments.
///
/// The entry's parameters are the kernel's explicit arguments, in order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Launch {
    /// The AMD kernel's name.
    pub kernel: String,
    /// The PTX entry's name. It differs only where PTX cannot spell the kernel's.
    pub entry: String,
    /// The only workgroup shape that the entry is right for, if one was promised.
    pub block: Option<[u32; 3]>,
    /// The CUDA block to launch in place of the workgroup's own shape.
    pub cuda_block: Option<[u32; 3]>,
    /// The kernel uses every lane of a wave, so the workgroup's size must be a multiple of this. Translating with
    /// a promised block lifts the demand.
    pub block_multiple: u32,
    /// The promised alignment of every pointer argument.
    pub align: u32,
    /// Whether each pointer argument was promised a buffer to itself.
    #[serde(default)]
    pub disjoint: bool,
    /// The observers for which the entry preserves the order of its accesses.
    #[serde(default)]
    pub observers: Observers,
    /// How the kernel may synchronize with other work. A launcher can choose `observers` from it.
    #[serde(default)]
    pub synchronization: Option<Synchronization>,
    /// The only amount of dynamic LDS that the entry is right for, if one was promised. It is already provided for.
    pub dynamic_lds: Option<u32>,
    /// Dynamic shared memory to ask CUDA for, on top of any dynamic LDS that was not promised.
    pub extra_shared: u32,
    /// A 64-bit module variable to set to the address of the code object's relocated image.
    pub image_base: Option<String>,
    /// Whether one more parameter holds the launch's shape. Only the launcher requests such an entry.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) dynamic_shape: bool,
}

/// How a kernel may synchronize with other work through global memory. It does not depend on [`Launch::observers`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Synchronization {
    /// It may observe the order of another kernel's accesses.
    pub observes: bool,
    /// It observes, in a loop that may wait for a write by another kernel or by the host.
    pub waits: bool,
    /// It may access memory through a pointer that it has loaded, and not only through its arguments.
    pub loads_pointers: bool,
}
