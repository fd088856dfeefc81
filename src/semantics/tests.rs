//! Every rewrite rule is sound. What it matches is built with edge values for its constants, and runs on the executor
//! beside its replacement, with edge values for everything else.

use rustc_hash::FxHashMap;

use super::RULES;
use crate::device::{Cpu, Device, Dispatch};
use crate::ir::{Access, Block, Builder, Class, Exit, Function, Node, Op, Param, Parameter, Traits, Type, Value};
use crate::{Image, opt, ptx};

pub struct Rule {
    pub place: &'static str,
    pub pattern: Pattern,
    /// This rule alone, on the operands of its outermost operation.
    pub apply: fn(&mut Builder, &[Value]) -> Option<Value>,
}

pub enum Pattern {
    Any,
    Constant,
    Exactly(fn(&mut Builder) -> Value),
    Named(&'static str, &'static Pattern),
    Again(&'static str),
    Operation(Op, &'static [Pattern]),
}

/// A rule is tried until it has applied `MATCHES` times. One that needs rare constants may stop at one after `PATIENCE`.
const MATCHES: usize = 24;
const PATIENCE: u64 = 2_000;
const MOST_TRIES: u64 = 1_000_000;

const THREADS: u32 = 256;
/// A thread's words: the unknown operands, then the two results and whether they count.
const INPUTS: usize = 16;
const RECORD: usize = INPUTS + 8;
/// Rounding to nearest with every denormal kept, or flushed in f32 or everywhere, and rounding up and toward zero.
const MODES: [u32; 6] = [0xf0, 0xf0, 0xc0, 0x00, 0xf5, 0xff];

struct Random(u64);

impl Random {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb) >> 1 ^ self.0 << 63
    }

    fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.bits() as usize % options.len()]
    }

    fn edge(&mut self, param: Param) -> u64 {
        let (size, noise) = (u64::from(param.ty.bits()), self.bits());
        let power = 1 << (self.bits() % size);
        let bits = match param.class {
            _ if param.ty == Type::Pred => noise,
            Class::Float => {
                let least: u64 = 1 << fraction(param.ty);
                let infinity = param.ty.mask() >> 1 & !(least - 1);
                let one = infinity >> 1 & infinity;
                let special = self.pick(&[0, 1, least - 1, least, one, infinity - 1, infinity, infinity + 1, u64::MAX]);
                self.pick(&[special, special, special, power, noise, one + noise % (4 * least)])
                    ^ self.bits() << (size - 1)
            }
            _ => {
                let width = self.pick(&[8, 16, 24, 32, 64]) - self.bits() % 2;
                let magnitude = self.pick(&[0, 1, noise % 8, noise % 70, noise % 300, width, power, power - 1, noise]);
                self.pick(&[magnitude, magnitude, magnitude, !magnitude])
            }
        };
        bits & param.ty.mask()
    }
}

fn fraction(ty: Type) -> u32 {
    match ty {
        Type::B16 => 10,
        Type::B32 => 23,
        _ => 52,
    }
}

fn is_nan(bits: u64, ty: Type) -> bool {
    ty != Type::Pred && bits & ty.mask() >> 1 > ty.mask() >> 1 >> fraction(ty) << fraction(ty)
}

/// One instance of a pattern.
struct Trial {
    f: Builder,
    random: Random,
    record: Value,
    words: Vec<Value>,
    /// The unknown operands, which take up the words in order.
    inputs: Vec<Param>,
    names: FxHashMap<&'static str, Value>,
    /// Whether the operands are what an operation may be given.
    defined: Value,
    has_floats: bool,
}

impl Trial {
    fn new(seed: u64) -> Self {
        let mut f = Builder::new(Function::default());
        f.blocks.push(Block { exit: Exit::Return, ..Block::default() });
        f.frame.params.push(Parameter { offset: 0, size: 8, align: 8, points_to: 16, is_pointer: true });
        (f.frame.sm, f.frame.max_threads, f.frame.shared, f.frame.local) = (90, THREADS, 16, 16);
        let (base, thread) = (f.add(Node::new(Op::Param, Type::B64, 0, &[])), f.op(Op::TidX, &[]));
        let offset = f.with(Op::MulWideU32, thread, 4 * RECORD as u64);
        let (record, mut words, mut random) = (f.op(Op::AddS64, &[base, offset]), Vec::new(), Random(seed));
        for at in (0..4 * INPUTS as u64).step_by(16) {
            let args = [f.with(Op::AddS64, record, at), Value::ZERO, Value::TRUE];
            let loaded = f.add(Node::new(Op::LdV4B32, Type::Vector, Access::default().pack(), &args));
            words.extend(f.words::<4>(loaded));
        }
        f.mode = f.word(random.pick(&MODES));
        let (inputs, names) = Default::default();
        Self { f, random, record, words, inputs, names, defined: Value::TRUE, has_floats: false }
    }

    fn unknown(&mut self, param: Param) -> Value {
        let [low, high] = [0, 1].map(|half| self.words[2 * self.inputs.len() + half]);
        self.inputs.push(param);
        match param.ty {
            Type::Pred => self.f.with(Op::SetpNeB32, low, 0),
            Type::B16 => self.f.op(Op::LowB32, &[low]),
            Type::B32 => low,
            _ => self.f.op(Op::PackB64, &[low, high]),
        }
    }

    /// `param` is `None` in the place of MODE.
    fn build(&mut self, pattern: &Pattern, param: Option<Param>) -> Value {
        match (pattern, param) {
            (Pattern::Any, None) => self.f.mode,
            (Pattern::Constant, None) => self.f.word(self.random.pick(&MODES)),
            (Pattern::Any, Some(param)) if !self.random.bits().is_multiple_of(8) => self.unknown(param),
            (Pattern::Any | Pattern::Constant, Some(param)) => self.f.constant(param.ty, self.random.edge(param)),
            (Pattern::Exactly(constant), _) => constant(&mut self.f),
            (Pattern::Again(name), _) => self.names[name],
            (Pattern::Named(name, inner), _) => {
                let value = self.build(inner, param);
                self.names.insert(name, value);
                value
            }
            (&Pattern::Operation(op, operands), _) => {
                let args = self.operands(op, operands);
                self.f.op(op, &args)
            }
        }
    }

    fn operands(&mut self, op: Op, patterns: &[Pattern]) -> Vec<Value> {
        let params = op.info().params;
        self.has_floats |= op.info().result.class == Class::Float;
        let build = |index| self.build(patterns.get(index).unwrap_or(&Pattern::Any), params.get(index).copied());
        let args: Vec<_> = (0..params.len() + usize::from(op.is(Traits::TAKES_MODE))).map(build).collect();
        let holds = match op {
            Op::Upper => self.is_low_half(args[1], args[0]),
            Op::ShflSyncIdxB32 | Op::ShflSyncBflyB32 => Value::truth(args[2] == Value::TRUE),
            _ => Value::TRUE,
        };
        self.defined = self.f.and(self.defined, holds);
        args
    }

    fn is_low_half(&mut self, word: Value, whole: Value) -> Value {
        let low = self.f.op(Op::LowB64, &[whole]);
        self.f.op(Op::SetpEqB32, &[low, word])
    }

    fn store(&mut self, slot: usize, value: Value) {
        let f = &mut self.f;
        let words = match f.ty(value) {
            Type::Pred => {
                let one = f.word(1);
                [f.select(value, one, Value::ZERO), Value::ZERO]
            }
            Type::B16 => [f.op(Op::CvtU32U16, &[value]), Value::ZERO],
            Type::B32 => [value, Value::ZERO],
            _ => [Op::LowB64, Op::HighB64].map(|half| f.op(half, &[value])),
        };
        let address = f.with(Op::AddS64, self.record, 4 * (INPUTS + 2 * slot) as u64);
        let args = [address, Value::ZERO, Value::TRUE, f.vector(&words)];
        f.add(Node::new(Op::StV2B32, Type::Void, Access::default().pack(), &args));
    }

    /// Each thread's record, in pairs of words.
    fn run(&mut self) -> Vec<u64> {
        opt::legalize(&mut self.f, false, &mut |_, _| {});
        let entry = ptx::entry(&self.f, None, "rule", Image::Embedded, None).unwrap().text;
        let header = ".version 8.8\n.target sm_90\n.address_size 64\n.global .align 4096 .u64 $image[1];";
        let mut bytes = Vec::new();
        for slot in (0..RECORD / 2).cycle().take(THREADS as usize * RECORD / 2) {
            bytes.extend(self.inputs.get(slot).map_or(0, |&param| self.random.edge(param)).to_le_bytes());
        }
        let mut cpu = Cpu::new();
        let (module, buffer) = (cpu.load(&format!("{header}\n{entry}")).unwrap(), cpu.alloc(bytes.len()).unwrap());
        let params = &[buffer.to_le_bytes().to_vec()];
        cpu.write(buffer, &bytes).unwrap();
        cpu.launch(module, &Dispatch { entry: "rule", grid: [1; 3], block: [THREADS, 1, 1], shared: 0, params })
            .unwrap();
        cpu.read(buffer, &mut bytes).unwrap();
        bytes.as_chunks().0.iter().map(|&pair| u64::from_le_bytes(pair)).collect()
    }
}

/// Whether the rule applied to this seed's instance of its pattern, on operands for which it is defined.
fn applies_soundly(rule: &Rule, seed: u64) -> Result<bool, String> {
    let Pattern::Operation(op, operands) = rule.pattern else { unreachable!("a rule starts with an operation") };
    let mut trial = Trial::new(seed);
    let args = trial.operands(op, operands);
    trial.f.mode = args.get(op.info().params.len()).copied().unwrap_or(trial.f.mode);
    let Some(replacement) = (rule.apply)(&mut trial.f, &args) else { return Ok(false) };
    let original = trial.f.op(op, &args);
    // A replacement must keep what `upper` may assume, or it counts as wrong.
    let replacement = match trial.f.operands(replacement, Op::Upper) {
        Some([whole, low]) => {
            let (kept, wrong) = (trial.is_low_half(low, whole), trial.f.op(Op::NotB32, &[original]));
            trial.f.select(kept, replacement, wrong)
        }
        None => replacement,
    };
    for (slot, value) in [original, replacement, trial.defined].into_iter().enumerate() {
        trial.store(slot, value);
    }
    let (ty, text, mut judged) = (op.info().result.ty, trial.f.to_string(), false);
    for record in trial.run().chunks(RECORD / 2) {
        let [expected, got, defined] = [0, 1, 2].map(|slot| record[INPUTS / 2 + slot]);
        if defined != 0 && got != expected && !(trial.has_floats && is_nan(got, ty) && is_nan(expected, ty)) {
            return Err(format!(
                "gives {got:#x}, not {expected:#x}, for {:#x?} in\n{text}",
                &record[..trial.inputs.len()]
            ));
        }
        judged |= defined != 0;
    }
    Ok(judged)
}

fn check(rule: &Rule) -> Result<(), String> {
    let mut matches = 0;
    for seed in 0..MOST_TRIES {
        matches += usize::from(applies_soundly(rule, seed << 32)?);
        if matches == MATCHES || matches > 0 && seed > PATIENCE {
            return Ok(());
        }
    }
    Err("never applies".into())
}

#[test]
fn every_rule_keeps_the_result() {
    let failure = |rule: &Rule| check(rule).err().map(|why| format!("the rule at {} {why}", rule.place));
    let failures: Vec<_> = RULES.iter().filter_map(failure).collect();
    assert!(!RULES.is_empty() && failures.is_empty(), "{}", failures.join("\n"));
}
