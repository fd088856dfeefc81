//! What a caller may ask of a translation, and promise about the launch.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use crate::ptx::TARGETS;

/// How to translate. The default assumes nothing of the launch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// The NVIDIA target: 90 for `sm_90`.
    pub sm: u32,
    /// Translate only the kernel of this name.
    pub kernel: Option<String>,
    /// Promises the workgroup's shape.
    pub block: Option<[u32; 3]>,
    /// Promises that every pointer argument is a multiple of this power of two.
    pub align: u32,
    /// Promises that no byte is reached through two pointer arguments, or through one and the code object's image.
    pub disjoint: bool,
    /// Promises who, besides the launch's own threads, may synchronize with it while it runs.
    pub observers: Observers,
    /// Promises how many bytes of dynamic LDS the launch asks for.
    pub dynamic_lds: Option<u32>,
    /// The device's number of multiprocessors, which bounds HIP's `__smid()`. Without it, that is PTX's `%smid`.
    pub multiprocessor_count: Option<NonZeroU32>,
    /// Without it, the result is the plain lockstep translation.
    pub optimize: bool,
    /// List kernels that cannot be translated in [`Module::failures`](crate::Module::failures) and go on.
    pub keep_going: bool,
    /// With the feature `parallel`, translate the kernels on rayon's pool. Without it, the calling thread does them all.
    pub parallel: bool,
    /// Where the code object's constants and variables live.
    pub image: Image,
    /// End each PTX instruction with a comment that names the RDNA instruction it came from.
    pub annotate: bool,
    /// Put the IR in [`Module::dump`](crate::Module::dump) after each run of the pass of this name, or of `all`.
    pub dump_after: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            sm: 90,
            kernel: None,
            block: None,
            align: 1,
            disjoint: false,
            observers: Observers::Host,
            dynamic_lds: None,
            multiprocessor_count: None,
            optimize: true,
            keep_going: false,
            parallel: true,
            image: Image::Embedded,
            annotate: false,
            dump_after: None,
        }
    }
}

impl Options {
    pub(crate) fn check(&self) -> Result<(), String> {
        let threads = self.block.map_or(1, |block| block.iter().map(|&size| u128::from(size)).product());
        if TARGETS.iter().all(|target| target.0 != self.sm) {
            let known: Vec<_> = TARGETS.iter().map(|target| target.0.to_string()).collect();
            Err(format!("sm_{} is not a supported target; those are {}", self.sm, known.join(", ")))
        } else if !self.align.is_power_of_two() {
            Err(format!("an alignment is a power of two, and {} is not", self.align))
        } else if !(1..=1024).contains(&threads) {
            Err(format!("a block has 1 to 1024 work-items, not {threads}"))
        } else {
            Ok(())
        }
    }
}

/// Who may synchronize with a launch through memory while it runs, besides its own threads. Each value includes the
/// earlier ones. The order of accesses is preserved for these observers, and fewer observers require fewer fences.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Observers {
    /// Nothing else
    None,
    /// Other kernels on the same GPU
    Kernels,
    /// Those, and the host or another GPU
    #[default]
    Host,
}

/// Where kernels find the code object's constants and variables.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Image {
    /// In the PTX module, which then stands alone.
    Embedded,
    /// In memory that the launcher fills once for all modules of a code object. See [`Launch::image_base`](crate::Launch::image_base).
    /// Whoever fills it also runs the code object's [`constructors`](crate::container::CodeObject::constructors).
    External,
}
