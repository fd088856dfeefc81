//! RDNA code in; the same program as lockstep IR out.
//!
//! Every thread holds the scalar registers and follows the scalar branches. A vector write is a select on the thread's
//! bit of EXEC, and a vector memory access is guarded by it. That is exact for any program.
//!
//! `code` decodes what a kernel can reach, `graph` arranges it in blocks, and `blocks` runs each block's rows on a
//! [`Wave`], which `abi` has set up as the hardware would. `outline` lifts the targets of indirect calls on their own.

mod abi;
mod arguments;
mod barriers;
mod blocks;
mod callees;
mod cases;
mod code;
mod graph;
mod memory;
mod operands;
mod outline;
mod pointers;
mod registers;
mod tails;
mod wave;

use crate::Options;
use crate::container::{CodeObject, Kernel};
use crate::ir::{Exit, Function};
use crate::rdna::{Arch, Inst};
pub use callees::Callees;
use graph::{Graph, Root};
use outline::{Boundary, Outlined};
pub use wave::Wave;

const OVERLAPPED: &str = "the wave writes to memory before it waits, and a loop of the kernel may be waiting for that \
    write, but PTX's barrier cannot let the wave go on in between";

/// A kernel, and the terms of its translation.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub object: &'a CodeObject<'a>,
    pub kernel: &'a Kernel,
    pub arch: Arch,
    pub options: &'a Options,
    pub callees: &'a Callees,
}

/// What a kernel turns out to need, when a first translation that assumed otherwise shows it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Plan {
    /// It uses the lanes that a partial wave leaves empty, so there must be threads for them.
    pub whole_waves: bool,
}

pub struct Lifted {
    pub function: Function,
    /// The targets of its indirect calls, if they are a function of their own.
    pub callees: Option<Function>,
    /// The CUDA block, where it is not the workgroup's own shape.
    pub cuda_block: Option<[u32; 3]>,
    /// Dynamic shared memory that stands in for static LDS.
    pub extra_shared: u32,
    /// Whether it may read bytes among the code.
    pub reads_code: bool,
    /// Why it cannot be translated if one of its waves may wait on memory for another.
    pub if_spinning: Option<Refusal>,
}

/// Why a kernel cannot be translated.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// The address and text of the instruction at fault, if one is.
    pub at: Option<(u64, String)>,
    pub reason: String,
}

impl Refusal {
    fn of(inst: &Inst, reason: impl Into<String>) -> Self {
        let mut text = String::new();
        inst.print(&mut text);
        Self { at: Some((inst.address, text)), reason: reason.into() }
    }

    pub fn kernel(reason: impl Into<String>) -> Self {
        Self { at: None, reason: reason.into() }
    }
}

/// A kernel's decoded code and control flow, ready to be lifted under any [`Plan`].
pub struct Program<'a> {
    source: Source<'a>,
    code: code::Code,
    graph: Graph,
    outlined: Option<Outlined>,
}

impl<'a> Program<'a> {
    pub fn new(source: Source<'a>) -> Result<Self, Refusal> {
        if let (Some(constructor), crate::Image::Embedded) = (&source.object.constructor, source.options.image) {
            let reason =
                format!("standalone PTX cannot run the device constructor {constructor:?}; use `run` or `exec`");
            return Err(Refusal::kernel(reason));
        }
        let code = code::Code::discover(source)?;
        let (graph, outlined) = if let Some(graph) = Graph::copy_callees(&code, Root::Kernel) {
            (graph, None)
        } else if let Some((graph, outlined)) = outline::split_kernel(source, &code) {
            (graph, Some(outlined))
        } else {
            (Graph::share_callees(&code, Root::Kernel)?, None)
        };
        Ok(Self { source, code, graph, outlined })
    }

    /// Makes the outlined callees part of the kernel.
    pub fn merge_callees(&mut self) -> Result<(), Refusal> {
        (self.graph, self.outlined) = (Graph::share_callees(&self.code, Root::Kernel)?, None);
        Ok(())
    }

    /// The address and text of an instruction.
    pub fn describe(&self, address: u64) -> String {
        let mut text = format!("{address:#x}: ");
        self.code.find(address).inspect(|&index| self.code.insts[index].print(&mut text));
        text
    }

    pub fn lift(&self, plan: Plan) -> Result<Lifted, Refusal> {
        let mut wave = Wave::new(self.source, &self.code, self.graph.blocks());
        if self.source.options.annotate {
            wave.keep_origins();
        }
        let lift_callees = |outlined| outline::lift_callees(self.source, &self.code, outlined, plan);
        let (callees, interface) = self.outlined.as_ref().map(lift_callees).transpose()?.unzip();
        let boundary = interface.as_ref().map_or(Boundary::None, Boundary::Caller);
        let launch = abi::enter(&mut wave, plan)?;
        blocks::lift(&mut wave, &self.code, &self.graph, Exit::Branch(launch.idle), &boundary)?;
        let (cuda_block, extra_shared, reads_code) = (launch.cuda_block, launch.extra_shared, self.code.reads_code);
        let overlapped = wave.barriers.overlapped(&wave).and_then(|address| self.code.find(address));
        let if_spinning = overlapped.map(|index| Refusal::of(&self.code.insts[index], OVERLAPPED));
        Ok(Lifted { function: wave.finish(), callees, cuda_block, extra_shared, reads_code, if_spinning })
    }
}
