//! The typed SSA form between RDNA and PTX. It describes one CUDA thread.
//!
//! Its operations are the PTX instructions and primitives of `isa/ptx`, and the late helpers of `isa/helpers`. Values
//! have only a width; each operation says how it reads the bits. These primitives have no PTX of their own:
//!
//! | Operation | Meaning |
//! |---|---|
//! | `phi` | One input for each predecessor, in order |
//! | `vector`, `extract` | Words put together for a wide store, and one word of a wide load |
//! | `param` | Part of a kernel parameter |
//! | `load_param` | Bytes of a kernel parameter at a run-time offset, or 0 where its guard is false |
//! | `call_argument`, `call`, `call_result` | A kernel's call of its outlined callees. See [`CallRegister`] |
//! | `callee_input`, `callee_output` | The parameters and results, inside the outlined callees |
//! | `launched` | Whether this lane is a thread that exists. See `opt::launched` |
//! | `arguments` | The generic address of the dispatch packet and argument block, whose words are in the frame |
//! | `image`, `lds_base`, `scratch_base` | Where the code object, LDS and private memory start |
//! | `misaligned` | Whether a pointer argument has any bit of a mask |
//! | `words_up_to` | A wide access's guard: its third operand, for each word whose offset from the first is at most the second |
//! | `word_start` | An address without its two low bits, which are zero unless an argument is `misaligned` |
//! | `aligned_unless` | If its operand is false, so is every `misaligned`, and a copy of the code that tests none takes over |
//! | `wait_for_stores`, `wait_for_lds`, `acquire_workgroup`, `acquire_device` | Where the wave waits for its writes, or invalidates a cache |
//! | `trap_if` | Stops the launch if its operand holds |
//!
//! As lifted, a function is in lockstep: all threads of a warp take every branch together. The optimizer then lets
//! threads part where that changes nothing, and records it in each block's [`Entry`] and `region`.

mod access;
mod builder;
mod call;
mod frame;
mod function;
mod node;
mod op;
mod origins;
#[cfg(test)]
mod parse;
mod query;
mod text;
mod tree;
mod value;
mod verify;

pub use access::{Access, Ptr, Semantics, Space};
pub use builder::{Builder, Rules, choose};
pub use call::{CallEffects, CallRegister, Signature};
pub use frame::{Frame, Parameter};
pub use function::{Block, BlockId, Entry, Exit, Function};
pub use node::Node;
pub use op::{Class, Op, Param, Piece, Traits, fold, positions};
pub use origins::Origin;
pub use tree::{Tree, reverse_postorder};
pub use value::{Table, Type, Value};
