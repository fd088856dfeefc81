//! An entry and the functions that it reaches, decoded once into the form that warps step through.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::math::bits::number;
use super::math::matrix::Mma;
use super::registers::{Mask, Pred, Reg, Registers, Row, Typed, Window};
use crate::ptx::syntax::{Space, Type};

/// An index into [`Program::ops`].
pub type Pc = u32;
/// The join of a branch whose sides never meet.
pub const NOWHERE: Pc = Pc::MAX;

/// An instruction that touches only registers, with its operands and modifiers bound.
pub type Compute = Box<dyn Fn(&mut Registers, Mask) + Send + Sync>;

pub struct Program {
    pub ops: Vec<Op>,
    pub constants: Arc<[Row]>,
    /// The entry comes first.
    pub routines: Vec<Routine>,
    /// The routine at each function address.
    pub addresses: FxHashMap<u64, usize>,
    pub static_shared: u32,
    /// Where dynamic shared memory starts, counted from the first static byte.
    pub dynamic_shared: u32,
}

impl Program {
    pub fn shared_bytes(&self, dynamic: u32) -> u64 {
        if dynamic == 0 { self.static_shared.into() } else { u64::from(self.dynamic_shared) + u64::from(dynamic) }
    }
}

#[derive(Default)]
pub struct Routine {
    pub start: Pc,
    pub registers: Window,
    pub local_bytes: u32,
    pub local_align: u32,
    pub params: Vec<Slot>,
    pub results: Vec<Slot>,
}

/// Where an argument or a result of a call is kept.
#[derive(Clone, Copy)]
pub enum Slot {
    Value(Typed),
    Pred(Pred),
    /// In the frame's local memory.
    Bytes {
        offset: u32,
        size: u32,
    },
}

pub struct Op {
    pub action: Action,
    pub guard: Pred,
    pub line: u32,
    /// Whether it counts as issued.
    pub counted: bool,
    /// Whether it has `.uni`.
    pub uniform: bool,
    /// Only for a schedule.
    pub named: Option<Box<NamedRegisters>>,
}

/// The value registers that an instruction's operands name.
#[derive(Default)]
pub struct NamedRegisters {
    pub sources: Vec<Reg>,
    pub targets: Vec<Reg>,
}

pub enum Action {
    Compute(Compute),
    Special(Special, Typed),
    Access(Box<Access>),
    Fence(Order),
    Collective(Box<Collective>),
    Barrier(Box<Barrier>),
    /// Threads that part here meet again at `join`.
    Branch {
        target: Pc,
        join: Pc,
    },
    Switch {
        index: Reg,
        targets: Box<[Pc]>,
        join: Pc,
    },
    Call(Box<Call>),
    /// The one end of a function, to which each `ret` branches.
    Leave,
    Exit,
    Trap,
}

/// A special register. Those with a number have one for each dimension.
#[derive(Clone, Copy)]
pub enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    /// A function of the lane's number.
    Lane(fn(u32) -> u32),
    Warp,
    Multiprocessor,
    DynamicShared,
    TotalShared,
    /// Time, shifted right.
    Clock(u32),
}

/// The threads among which memory is ordered.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Warp,
    Block,
    Device,
    System,
}

#[derive(Clone, Copy)]
pub struct Order {
    pub acquire: bool,
    pub release: bool,
    /// Whether it takes part in one total order, as `fence.sc` and barriers do.
    pub sequential: bool,
    pub scope: Scope,
}

impl Order {
    pub fn both(scope: Scope) -> Self {
        Self { acquire: true, release: true, sequential: true, scope }
    }
}

/// An atomic update: takes the old value, the two operands and the space, and gives the new value.
pub type Update = Box<dyn Fn(u64, u64, u64, Space) -> u64 + Send + Sync>;

pub enum Transfer {
    Load,
    /// `ld.global.nc`
    LoadReadOnly,
    Store,
    /// With the two operands of each element.
    Atomic(Update, Vec<[Typed; 2]>),
}

pub struct Access {
    pub transfer: Transfer,
    /// Absent for a generic address.
    pub space: Option<Space>,
    pub base: Typed,
    pub offset: u64,
    pub ty: Type,
    /// The register of each element, as wide as it is declared.
    pub data: Vec<Typed>,
    /// Absent for a weak access.
    pub order: Option<Order>,
}

impl Access {
    /// The bytes that each thread accesses.
    pub fn get_size(&self) -> u32 {
        self.ty.bytes() * self.data.len() as u32
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reduce {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
}

impl Reduce {
    /// Combines two integers that are extended as `ty` says.
    pub fn apply(self, a: u64, b: u64, ty: Type) -> u64 {
        let value = |bits: &u64| number(*bits, ty.is_signed());
        match self {
            Self::Add => a.wrapping_add(b),
            Self::Min => std::cmp::min_by_key(a, b, value),
            Self::Max => std::cmp::max_by_key(a, b, value),
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
        }
    }
}

/// What the threads of a warp do together. Threads meet only at instructions that are equal in this.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exchange {
    Sync,
    Shuffle(Shuffle),
    All,
    Any,
    Uniform,
    Ballot,
    MatchAny,
    MatchAll,
    Reduce(Reduce, Type),
    Mma(Mma),
    /// The second half of `ldmatrix`, after each lane has loaded one row.
    Distribute {
        transpose: bool,
    },
}

pub struct Collective {
    pub exchange: Exchange,
    pub members: Reg,
    pub inputs: Vec<Reg>,
    pub condition: Pred,
    pub outputs: Vec<Reg>,
    pub flag: Pred,
}

pub struct Barrier {
    pub id: Reg,
    pub threads: Option<Reg>,
    pub aligned: bool,
    /// False for `bar.arrive`.
    pub waits: bool,
    /// The operator, the input and the result of `bar.red`.
    pub reduction: Option<(Reduce, Pred, Slot)>,
}

pub struct Call {
    /// Holds the function's address.
    pub target: Reg,
    pub arguments: Vec<Slot>,
    pub results: Vec<Slot>,
}
