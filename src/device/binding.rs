//! A [`Request`] in, the parameters and block of a CUDA launch out, checked against everything that is known:
//! the kernel's metadata or the entry's signature, the [`Launch`] of the PTX, and both vendors' limits.

use super::shape::{MAX_CUDA_GRID, Shape};
use super::{Argument, DeviceError, Dispatch, LaunchError, Request};
use crate::container::{Abi, Arg, ArgKind, CodeObject, Kernel};
use crate::rdna::tables::Feature;
use crate::{Arch, Launch};

/// Where y and z share a register, each workgroup id has 16 bits.
const MAX_PACKED_GRID: u32 = 1 << 16;
const LARGEST_LDS: u64 = 64 << 10;
/// The alignment of OpenCL's widest type, and so enough for any `__local` pointer.
const LDS_ARGUMENT_ALIGN: u64 = 128;

/// A request's arguments as parameters.
pub(super) struct Binding {
    params: Vec<Vec<u8>>,
    /// The LDS that the launch needs beyond the kernel's static amount.
    pub dynamic_lds: u32,
    /// The largest power of two that divides every pointer.
    pub align: u64,
    pub shape: Shape,
    wave_size: u32,
}

impl Binding {
    /// Binds by a code object's metadata.
    pub fn to_kernel(
        code: &CodeObject<'_>,
        kernel_index: usize,
        request: &Request<'_>,
        remainder: [u32; 3],
    ) -> Result<Self, LaunchError> {
        let kernel = &code.kernels[kernel_index];
        if request.grid[1].max(request.grid[2]) > MAX_PACKED_GRID
            && let Some(arch) = Arch::from_name(&code.target).filter(|arch| arch.has(Feature::IdsInTtmp))
        {
            return Err(request.unfit(format!("{arch} allows {MAX_PACKED_GRID} workgroups in y and z")));
        }
        let wrong = || request.wrong_arguments(kernel.explicit_args().map(ToString::to_string));
        let args = if let Abi::Raw { guest_bits } = kernel.abi {
            &as_words(request.args, guest_bits.is_some())
        } else {
            request.args
        };
        if kernel.explicit_args().count() != args.len() {
            return Err(wrong());
        }
        // HIP's dynamic LDS starts where the static ends. OpenCL's arguments follow it.
        let mut lds = u64::from(kernel.descriptor.lds_size) + u64::from(request.shared);
        let mut bind = |(arg, given): (&Arg, &Argument)| match (&arg.kind, given) {
            (ArgKind::Value, Argument::Value(bytes)) if bytes.len() == arg.size as usize => {
                // PTX has no empty parameter.
                Some(if bytes.is_empty() { vec![0] } else { bytes.clone() })
            }
            (ArgKind::Buffer, Argument::Value(null)) if *null == [0; 8] => Some(null.clone()),
            (ArgKind::Buffer, Argument::Buffer(pointer)) => Some(pointer.to_le_bytes().into()),
            (ArgKind::DynamicLds, &Argument::Lds(size)) => {
                let offset = lds.next_multiple_of(LDS_ARGUMENT_ALIGN);
                lds = offset + u64::from(size);
                Some((offset as u32).to_le_bytes().into())
            }
            _ => None,
        };
        let mut params = Vec::with_capacity(args.len());
        for pair in kernel.explicit_args().zip(args) {
            params.push(bind(pair).ok_or_else(wrong)?);
        }
        Self::in_workgroup(kernel, request, remainder, params, lds)
    }

    /// Binds no arguments, to ask about a launch without making it.
    pub fn to_shape(kernel: &Kernel, request: &Request<'_>) -> Result<Self, LaunchError> {
        let lds = u64::from(kernel.descriptor.lds_size) + u64::from(request.shared);
        Self::in_workgroup(kernel, &Request { args: &[], ..*request }, [0; 3], Vec::new(), lds)
    }

    fn in_workgroup(
        kernel: &Kernel,
        request: &Request<'_>,
        remainder: [u32; 3],
        params: Vec<Vec<u8>>,
        lds: u64,
    ) -> Result<Self, LaunchError> {
        if lds > LARGEST_LDS {
            return Err(request.unfit(format!("it would use {lds} bytes of LDS, and a workgroup has {LARGEST_LDS}")));
        }
        let binding = Self::new(request, remainder, params, lds as u32 - kernel.descriptor.lds_size)?;
        check_workgroup(kernel, request, binding.shape)?;
        Ok(Self { wave_size: kernel.descriptor.wave_size(), ..binding })
    }

    /// Binds by the sizes of an entry's parameters, which is all that PTX says of them.
    pub fn to_entry(sizes: &[u32], request: &Request<'_>, remainder: [u32; 3]) -> Result<Self, LaunchError> {
        let wrong = || request.wrong_arguments(sizes.iter().map(|size| format!("{size} bytes")));
        let bind = |given: &Argument| match given {
            Argument::Value(bytes) => Some(bytes.clone()),
            Argument::Buffer(pointer) => Some(pointer.to_le_bytes().into()),
            Argument::Lds(_) => None,
        };
        let params: Vec<Vec<u8>> = request.args.iter().map(bind).collect::<Option<_>>().ok_or_else(wrong)?;
        if !params.iter().map(Vec::len).eq(sizes.iter().map(|&size| size as usize)) {
            return Err(wrong());
        }
        Self::new(request, remainder, params, request.shared)
    }

    fn new(
        request: &Request<'_>,
        remainder: [u32; 3],
        params: Vec<Vec<u8>>,
        dynamic_lds: u32,
    ) -> Result<Self, LaunchError> {
        let Request { grid, block, .. } = *request;
        if grid.contains(&0) || block.contains(&0) {
            return Err(request.unfit(format!("a grid of {grid:?} and a block of {block:?} hold no work")));
        }
        if remainder.into_iter().zip(block).any(|(partial, full)| partial >= full) {
            return Err(request.unfit(format!("remainder {remainder:?} is not smaller than block {block:?}")));
        }
        let pointers = request.args.iter().map(|arg| if let Argument::Buffer(pointer) = arg { *pointer } else { 0 });
        let align = 1 << pointers.fold(1 << 63, |bits, pointer| bits | pointer).trailing_zeros();
        Ok(Self { params, dynamic_lds, align, shape: Shape { grid, block, remainder }, wave_size: 32 })
    }

    /// Calls `submit` with each CUDA launch that runs the request, unless that breaks a promise of `launch`.
    pub fn dispatch(
        mut self,
        launch: &Launch,
        request: &Request<'_>,
        mut submit: impl FnMut(&Dispatch<'_>) -> Result<(), DeviceError>,
    ) -> Result<(), LaunchError> {
        let Request { grid, block, .. } = *request;
        let broken = |what: String| Err(request.unfit(format!("the PTX was translated for {what}")));
        if let Some(promised) = launch.block.filter(|&promised| promised != block) {
            return broken(format!("the block {promised:?}, not {block:?}"));
        }
        if !launch.dynamic_shape && !self.shape.is_native() {
            return broken(format!("full workgroups, in a grid within NVIDIA's limit of {MAX_CUDA_GRID:?}"));
        }
        if !launch.dynamic_shape && !volume(block).is_multiple_of(launch.block_multiple.max(1).into()) {
            return broken(format!("blocks that are a multiple of {}, not {block:?}", launch.block_multiple));
        }
        if self.align < launch.align.into() {
            return broken(format!("pointers aligned to {} bytes, not {}", launch.align, self.align));
        }
        let unpromised_lds = match launch.dynamic_lds {
            None => self.dynamic_lds,
            Some(promised) if promised == self.dynamic_lds => 0,
            Some(promised) => return broken(format!("{promised} bytes of dynamic LDS, not {}", self.dynamic_lds)),
        };
        let (entry, shared) = (launch.entry.as_str(), launch.extra_shared.saturating_add(unpromised_lds));
        if !launch.dynamic_shape {
            let block = launch.cuda_block.unwrap_or(block);
            return Ok(submit(&Dispatch { entry, grid, block, shared, params: &self.params })?);
        }
        let block = self.shape.get_flat_block(self.wave_size);
        for (grid, parameter) in self.shape.split() {
            self.params.push(parameter);
            submit(&Dispatch { entry, grid, block, shared, params: &self.params })?;
            self.params.pop();
        }
        Ok(())
    }
}

/// A bare shader's arguments, with each pointer or 64-bit value as the two user SGPRs that it fills.
fn as_words(args: &[Argument], has_guest: bool) -> Vec<Argument> {
    let (guest, sgprs) = args.split_at(usize::from(has_guest).min(args.len()));
    let words = sgprs.iter().flat_map(|arg| match arg {
        Argument::Buffer(pointer) => vec![(*pointer as u32).into(), ((pointer >> 32) as u32).into()],
        Argument::Value(bytes) => bytes.chunks(4).map(|word| Argument::Value(word.into())).collect(),
        Argument::Lds(_) => vec![arg.clone()],
    });
    guest.iter().cloned().chain(words).collect()
}

fn check_workgroup(kernel: &Kernel, request: &Request<'_>, shape: Shape) -> Result<(), LaunchError> {
    let (Shape { grid, block, remainder }, full_groups) = (shape, shape.count_full_groups());
    let count_items = |axis: usize| full_groups[axis].checked_mul(block[axis])?.checked_add(remainder[axis]);
    let reason = if let Some(required) = kernel.required_block.filter(|&required| required != block) {
        format!("it requires the block {required:?}, not {block:?}")
    } else if volume(block) > kernel.max_block_size.into() {
        format!(
            "it allows {} work-items in a block, and {block:?} has more; use a smaller block and a larger grid",
            kernel.max_block_size
        )
    } else if (0..3).any(|axis| count_items(axis).is_none()) {
        format!("the grid {grid:?} of blocks {block:?} has more work-items than AMD's 32-bit sizes can count")
    } else {
        return Ok(());
    };
    Err(request.unfit(reason))
}

fn volume(block: [u32; 3]) -> u128 {
    block.into_iter().map(u128::from).product()
}
