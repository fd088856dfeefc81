//! The pipeline: a code object in, a PTX module out.

#[cfg(feature = "parallel")]
use rayon::prelude::*;

use crate::container::{Binary, CodeObject, ContainerError, Kernel};
use crate::inspector::Inspector;
use crate::ir::{Builder, Frame, Op};
use crate::lift::{Callees, Plan, Program, Refusal, Source};
use crate::ptx::{self, Entry, Names};
use crate::{Arch, Image, Launch, Module, Observers, Options, opt};

/// Why a translation was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TranslateError {
    /// The tables have no column for the code object's target.
    #[error("target {0} is not supported; the supported ones are {list}", list = supported())]
    Target(String),
    /// The options make no sense.
    #[error("{0}")]
    Options(String),
    /// The code object has no kernel of this name.
    #[error("there is no kernel {0:?}")]
    UnknownKernel(String),
    /// An instruction cannot be translated.
    #[error("kernel {kernel:?}, offset {offset:#x}: `{instruction}`: {reason}")]
    #[non_exhaustive]
    Instruction {
        /// The kernel that reaches it.
        kernel: String,
        /// Its address in the code object, as a listing shows it.
        offset: u64,
        /// Its text.
        instruction: String,
        /// What stands in the way.
        reason: String,
    },
    /// A kernel cannot be translated, and no one instruction is at fault.
    #[error("kernel {kernel:?}: {reason}")]
    #[non_exhaustive]
    Kernel {
        /// Its name.
        kernel: String,
        /// What stands in the way.
        reason: String,
    },
}

fn supported() -> String {
    Arch::all().map(Arch::name).collect::<Vec<_>>().join(", ")
}

impl Binary<'_> {
    /// The RDNA target here that translates best.
    pub fn best_target(&self) -> Result<&str, ContainerError> {
        let targets = self.rdna_targets()?;
        Ok(Arch::all().map(Arch::name).find(|name| targets.contains(name)).unwrap_or(targets[0]))
    }
}

/// Translates the kernels of a code object. The same input gives the same text.
pub fn translate(object: &CodeObject<'_>, options: &Options) -> Result<Module, TranslateError> {
    let arch = Arch::from_name(&object.target).ok_or_else(|| TranslateError::Target(object.target.clone()))?;
    options.check().map_err(TranslateError::Options)?;
    let wanted = |(_, kernel): &(usize, &Kernel)| options.kernel.as_ref().is_none_or(|name| *name == kernel.name);
    let kernels: Vec<_> = object.kernels.iter().enumerate().filter(wanted).collect();
    if let (Some(name), []) = (&options.kernel, &kernels[..]) {
        return Err(TranslateError::UnknownKernel(name.clone()));
    }

    let (names, callees) = (Names::new(object), &Callees::new(object));
    let one = |&(position, kernel): &(usize, &Kernel)| {
        let (source, entry) = (Source { object, kernel, arch, options, callees }, names.entry(&kernel.name, position));
        let mut inspector = Inspector::new(&kernel.name, options.dump_after.as_deref());
        let result = translate_kernel(source, entry, &mut inspector).map_err(|refusal| {
            let (kernel, reason) = (kernel.name.clone(), refusal.reason);
            match refusal.at {
                Some((offset, instruction)) => TranslateError::Instruction { kernel, offset, instruction, reason },
                None => TranslateError::Kernel { kernel, reason },
            }
        });
        (result, inspector.finish())
    };
    // One kernel, as a launcher asks for, starts no pool in the caller's process.
    #[cfg(feature = "parallel")]
    let results: Vec<_> = if options.parallel && kernels.len() > 1 {
        kernels.par_iter().map(one).collect()
    } else {
        kernels.iter().map(one).collect()
    };
    #[cfg(not(feature = "parallel"))]
    let results = kernels.iter().map(one);

    let (mut entries, mut failures, mut reads_code, mut dump) = (Vec::new(), Vec::new(), false, String::new());
    for (result, ir) in results {
        dump += &ir;
        match result {
            Ok((launch, entry, reads)) => {
                entries.push((launch, entry));
                reads_code |= reads;
            }
            Err(error) if options.keep_going => failures.push(error),
            Err(error) => return Err(error),
        }
    }
    let ptx = ptx::module(object, options, &entries, reads_code);
    Ok(Module { ptx, kernels: entries.into_iter().map(|(launch, _)| launch).collect(), failures, dump })
}

/// Also gives whether the kernel may read bytes among the code.
fn translate_kernel(
    source: Source<'_>,
    entry: String,
    inspector: &mut Inspector<'_>,
) -> Result<(Launch, Entry, bool), Refusal> {
    let (options, mut program) = (source.options, Program::new(source)?);
    let mut verify = |pass: &str, f: &Builder| inspector.after(pass, f);

    // What a kernel needs shows only once it is optimized, so the plain translation asks the optimizer too.
    let mut plan = Plan::default();
    let (mut lifted, mut f, mut callees);
    loop {
        lifted = program.lift(plan)?;
        (f, callees) = (Builder::new(std::mem::take(&mut lifted.function)), lifted.callees.take().map(Builder::new));
        let mut optimize = |f: &mut Builder| {
            verify("lift", f);
            // The plain translation really reads other lanes, even where the optimizer knows what they hold.
            let needs_lanes = !options.optimize && !plan.whole_waves && opt::uses_every_lane(f);
            !needs_lanes && opt::optimize(f, !options.optimize, &mut verify)
        };
        if !(optimize(&mut f) && callees.as_mut().is_none_or(optimize)) {
            plan.whole_waves = true;
        } else if callees.as_ref().is_none_or(|callees| [&f, callees].iter().all(|f| opt::proves_call_assumptions(f))) {
            break;
        } else {
            program.merge_callees()?;
        }
    }
    lifted.if_spinning.take().filter(|_| opt::may_spin(&f)).map_or(Ok(()), Err)?;
    plan.whole_waves |= f.frame.whole_warps || callees.as_ref().is_some_and(|callees| callees.frame.whole_warps);
    if !options.optimize {
        let plain = program.lift(plan)?;
        (f, callees) = (Builder::new(plain.function), plain.callees.map(Builder::new));
    }
    // Pointers are not followed through calls.
    f.frame.disjoint = options.disjoint && options.optimize && callees.is_none();
    if let Some(callees) = &mut callees {
        opt::link_callees(&mut f, callees);
        verify("calls", &f);
        verify("calls", callees);
    }
    f.frame.observers = options.observers;
    let mut synchronization = opt::legalize(&mut f, options.optimize, &mut verify);
    if let Some(callees) = &mut callees {
        // To its callees, a kernel that observes is like another kernel. Their pointers may come from anywhere.
        callees.frame.observers =
            options.observers.max(if synchronization.observes { Observers::Kernels } else { Observers::None });
        synchronization.waits |= opt::legalize(callees, options.optimize, &mut verify).waits;
        synchronization.loads_pointers = true;
    }

    let (local, limit) = (f.frame.local, Frame::LOCAL_LIMIT);
    if local > limit {
        let reason =
            format!("its scratch and a copy of its arguments take {local} bytes a thread, and NVIDIA has {limit}");
        return Err(Refusal::kernel(reason));
    }
    let fault = |what: String| {
        Refusal::kernel(format!("rdna2ptx made invalid code for it, which is a fault of rdna2ptx: {what}"))
    };
    inspector.broken.take().map_or(Ok(()), |why| Err(fault(why)))?;
    let describe = |address| program.describe(address);
    let callees = callees.as_deref().filter(|_| !f.all(Op::Call).is_empty());
    let text = ptx::entry(&f, callees, &entry, options.image, options.annotate.then_some(&describe)).map_err(fault)?;
    let unaligned = || source.object.relocations.iter().any(|relocation| !relocation.address.is_multiple_of(8));
    if text.uses_image && options.image == Image::Embedded && unaligned() {
        return Err(Refusal::kernel("its data holds an unaligned pointer, which only the launcher can relocate"));
    }
    if text.uses_image && options.image == Image::Embedded && source.object.image_size() > u64::from(u32::MAX - 7) {
        return Err(Refusal::kernel("its variables take 4 GiB or more, which only the launcher can allocate"));
    }
    let launch = Launch {
        kernel: source.kernel.name.clone(),
        entry,
        block: options.block,
        cuda_block: lifted.cuda_block,
        block_multiple: if plan.whole_waves && options.block.is_none() { 32 } else { 1 },
        align: options.align,
        disjoint: options.disjoint,
        observers: options.observers,
        synchronization: Some(synchronization),
        dynamic_lds: options.dynamic_lds,
        extra_shared: lifted.extra_shared,
        image_base: (text.uses_image && options.image == Image::External).then(|| ptx::IMAGE_BASE.to_owned()),
        dynamic_shape: source.kernel.dynamic_shape,
    };
    Ok((launch, text, lifted.reads_code))
}
