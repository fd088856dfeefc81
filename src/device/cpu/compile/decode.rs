//! Takes one instruction, hands it to the decoder of its family, and checks that all of it was understood.

use smallvec::SmallVec;

use super::{Builder, Checked, compare, control, convert, float, integer, logic, memory, warp};
use crate::device::cpu::program::{Action, NamedRegisters, Op};
use crate::device::cpu::registers::{Lane, Mask, Pred, Reg, Registers, Typed, lanes, per_lane};
use crate::ptx::syntax::{Instruction, Kind, Operand, Type};

/// The parts of an instruction that have not been asked for yet.
pub struct Decoder<'d, 'l, 'a> {
    pub builder: &'d mut Builder<'l, 'a>,
    pub name: &'l str,
    pub modifiers: SmallVec<[&'l str; 8]>,
    pub operands: &'l [Operand<'l>],
    pub guard: Pred,
    pub counted: bool,
    pub uniform: bool,
    pub named: Option<Box<NamedRegisters>>,
}

pub fn instruction<'l>(builder: &mut Builder<'l, '_>, instruction: &'l Instruction<'l>) -> Checked<()> {
    let mut parts = instruction.opcode.split('.');
    let name = parts.next().unwrap_or_default();
    let (modifiers, operands) = (parts.collect(), &instruction.operands[..]);
    let named = builder.linker.seed.map(|_| Box::default());
    let mut d = Decoder { builder, name, modifiers, operands, guard: Pred::TRUE, counted: true, uniform: false, named };
    if let Some(guard) = &instruction.guard {
        d.guard = d.pred_of(guard)?;
    }
    let action = dispatch(&mut d)?;
    if let Some(modifier) = d.modifiers.first() {
        return Err(format!("`.{modifier}` is not supported on this `{name}`"));
    }
    if !d.operands.is_empty() {
        return Err("too many operands".into());
    }
    let Decoder { guard, counted, uniform, named, .. } = d;
    builder.linker.ops.push(Op { action, guard, line: instruction.line, counted, uniform, named });
    Ok(())
}

fn dispatch(d: &mut Decoder) -> Checked<Action> {
    let is_float = d.modifiers.iter().filter_map(|name| Type::named(name)).any(|ty| ty.kind() == Kind::Float);
    match d.name {
        "add" | "sub" | "mul" | "mad" | "fma" | "div" | "rcp" | "sqrt" if is_float => float::arithmetic(d),
        "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => float::approximate(d),
        "min" | "max" if is_float => float::extreme(d),
        "abs" | "neg" if is_float => float::sign(d),
        "copysign" => float::copysign(d),
        "addc" | "subc" | "madc" => integer::carry(d),
        "add" | "sub" | "mad" if d.modifiers.contains(&"cc") => integer::carry(d),
        "add" | "sub" => integer::add(d),
        "mul" | "mad" | "mul24" | "mad24" => integer::multiply(d),
        "div" | "rem" | "sad" | "abs" | "neg" => integer::other(d),
        "min" | "max" => integer::extreme(d),
        "dp4a" | "dp2a" => integer::dot(d),
        "vabsdiff4" => integer::byte_distances(d),
        "and" | "or" | "xor" | "not" | "cnot" => logic::boolean(d),
        "lop3" => logic::lop3(d),
        "shl" | "shr" => logic::shift(d),
        "shf" => logic::funnel(d),
        "prmt" => logic::permute(d),
        "popc" | "clz" | "brev" | "bfind" | "fns" => logic::count(d),
        "bfe" | "bfi" | "bmsk" | "szext" => logic::field(d),
        "setp" | "set" => compare::set(d),
        "selp" | "slct" => compare::select(d),
        "testp" => compare::test(d),
        "mov" => convert::mov(d),
        "cvt" => convert::cvt(d),
        "cvta" | "isspacep" => memory::space(d),
        "ld" | "ldu" | "st" => memory::transfer(d),
        "atom" | "red" => memory::atomic(d),
        "fence" | "membar" => memory::fence(d),
        "prefetch" | "prefetchu" | "createpolicy" => memory::hint(d),
        "shfl" | "vote" | "match" | "redux" => warp::collective(d),
        "activemask" => warp::active_mask(d),
        "bar" | "barrier" => warp::barrier(d),
        "mma" => warp::mma(d),
        "ldmatrix" => warp::load_matrix(d),
        "bra" | "brx" | "ret" | "exit" | "trap" | "brkpt" | "nanosleep" => control::jump(d),
        "call" => control::call(d),
        name => Err(format!("the instruction `{name}` is not supported")),
    }
}

pub fn compute(step: impl Fn(&mut Registers, Mask) + Send + Sync + 'static) -> Action {
    Action::Compute(Box::new(step))
}

/// Applies `f` to all 32 lanes in a loop that vectorizes, and keeps the results of the active ones.
pub fn dense<const N: usize, A: Lane, D: Lane>(
    (target, sources): (Typed, [Typed; N]),
    f: impl Fn([A; N]) -> D + Send + Sync + 'static,
) -> Action {
    compute(move |registers, mask| {
        let (mut low, mut high) = ([&[0; 32]; N], [&[0; 32]; N]);
        for (index, source) in sources.iter().enumerate() {
            low[index] = registers.row(source.reg);
            if A::WIDE {
                high[index] = registers.row(source.reg.high());
            }
        }
        let results = per_lane(|lane| {
            let mut inputs = [A::default(); N];
            for index in 0..N {
                inputs[index] = A::from_words(low[index][lane], high[index][lane]);
            }
            f(inputs)
        });
        D::write(registers, target.reg, &results, mask);
    })
}

/// Applies `f` to the active lanes alone, with operands of any type extended to 64 bits.
pub fn sparse<const N: usize>(
    (target, sources): (Typed, [Typed; N]),
    f: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
) -> Action {
    compute(move |registers, mask| {
        let inputs = sources.map(|source| registers.values(source));
        let mut results = [0; 32];
        for lane in lanes(mask) {
            results[lane] = f(std::array::from_fn(|index| inputs[index][lane]));
        }
        registers.set_values(target, &results, mask);
    })
}

impl<'l> Decoder<'_, 'l, '_> {
    /// Takes the first modifier to which `meaning` gives one.
    pub fn take<T>(&mut self, meaning: impl Fn(&'l str) -> Option<T>) -> Option<T> {
        let (index, found) = self.modifiers.iter().enumerate().find_map(|(i, name)| Some((i, meaning(name)?)))?;
        self.modifiers.remove(index);
        Some(found)
    }

    pub fn flag(&mut self, name: &str) -> bool {
        self.option(&[(name, ())]).is_some()
    }

    pub fn option<T: Copy>(&mut self, choices: &[(&str, T)]) -> Option<T> {
        self.take(|name| choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1))
    }

    pub fn choice<T: Copy>(&mut self, choices: &[(&str, T)]) -> Checked<T> {
        self.option(choices).ok_or_else(|| self.needs(choices.iter().map(|choice| format!(".{}", choice.0))))
    }

    pub fn require(&mut self, name: &str) -> Checked<()> {
        self.choice(&[(name, ())])
    }

    fn needs(&self, choices: impl Iterator<Item = String>) -> String {
        format!("this `{}` needs {}", self.name, choices.collect::<Vec<_>>().join(" or "))
    }

    /// Takes the next type, which must be one of `allowed`.
    pub fn ty(&mut self, allowed: &[&[Type]]) -> Checked<Type> {
        let mut all = allowed.iter().copied().flatten();
        let ty = self.take(Type::named).filter(|ty| all.clone().any(|known| known == ty));
        ty.ok_or_else(|| self.needs(all.by_ref().map(Type::to_string)))
    }

    /// The operands of `d, a, b, ...`.
    pub fn io<const N: usize>(&mut self, target: Type, sources: [Type; N]) -> Checked<(Typed, [Typed; N])> {
        let target = self.target(target)?;
        let mut typed = sources.map(|ty| Typed { reg: Reg::SINK, ty });
        for source in &mut typed {
            *source = self.source(source.ty)?;
        }
        Ok((target, typed))
    }
}

pub mod types {
    //! The sets of types that instructions allow.

    use crate::ptx::syntax::Type::{self, *};

    pub const BITS: &[Type] = &[B16, B32, B64];
    pub const INTEGERS: &[Type] = &[U16, U32, U64, S16, S32, S64];
    pub const WORDS: &[Type] = &[U32, S32];
    pub const LONG_INTEGERS: &[Type] = &[U32, U64, S32, S64];
    pub const FLOATS: &[Type] = &[F32, F64];
    pub const HALVES: &[Type] = &[F16, F16x2, Bf16, Bf16x2];
}
