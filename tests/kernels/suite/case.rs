//! One launch with its arguments, and what every buffer must hold afterwards.

use std::fmt;

use rdna2ptx::device::{Argument, Launcher, ProgramId, Request, Stats};

use super::Result;

/// What an output holds before the launch, and where the kernel must not write.
const UNWRITTEN: u8 = 0xa5;

pub struct Case {
    grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
    skewed: bool,
    args: Vec<Arg>,
}

enum Arg {
    Value(Argument),
    Buffer(Buffer),
}

struct Buffer {
    before: Vec<u8>,
    after: Vec<u8>,
    element_size: usize,
    align: usize,
    compare: Compare,
}

#[derive(Clone, Copy)]
pub enum Compare {
    Bits,
    /// `f32` bits, except that one NaN is as good as another.
    AnyNan,
    /// `f32` within this much of `1 + |expected|`, for kernels with approximate instructions.
    Within(f32),
    /// The same elements in any order.
    Unordered,
}

pub trait Element: Copy {
    const UNWRITTEN: Self;
    fn to_bytes(values: &[Self]) -> Vec<u8>;
}

macro_rules! elements {
    ($($number:ty)*) => {$(
        impl Element for $number {
            const UNWRITTEN: Self = Self::from_le_bytes([UNWRITTEN; _]);
            fn to_bytes(values: &[Self]) -> Vec<u8> {
                values.iter().flat_map(|value| value.to_le_bytes()).collect()
            }
        }
    )*};
}
elements!(u8 i16 i32 u32 u64 f32 f64);

impl Case {
    pub fn new(grid: [u32; 3], block: [u32; 3]) -> Self {
        Self { grid, block, shared: 0, skewed: false, args: Vec::new() }
    }

    pub fn shared(self, bytes: usize) -> Self {
        Self { shared: bytes as u32, ..self }
    }

    pub fn skewed(self, skewed: bool) -> Self {
        Self { skewed, ..self }
    }

    pub fn value(mut self, value: impl Into<Argument>) -> Self {
        self.args.push(Arg::Value(value.into()));
        self
    }

    /// Passes each size as a 32-bit integer.
    pub fn sizes<const N: usize>(self, sizes: [usize; N]) -> Self {
        sizes.into_iter().fold(self, |case, size| case.value(size as u32))
    }

    pub fn input<T: Element>(self, values: &[T]) -> Self {
        self.inout(values, values)
    }

    pub fn output<T: Element>(self, after: &[T]) -> Self {
        self.inout(&vec![T::UNWRITTEN; after.len()], after)
    }

    pub fn inout<T: Element>(mut self, before: &[T], after: &[T]) -> Self {
        let (before, after, size) = (T::to_bytes(before), T::to_bytes(after), size_of::<T>());
        self.args.push(Arg::Buffer(Buffer { before, after, element_size: size, align: size, compare: Compare::Bits }));
        self
    }

    /// The last buffer holds vectors of this many bytes.
    pub fn aligned(mut self, bytes: usize) -> Self {
        self.last_buffer().align = bytes;
        self
    }

    /// How the last buffer is compared.
    pub fn compare(mut self, compare: Compare) -> Self {
        self.last_buffer().compare = compare;
        self
    }

    fn last_buffer(&mut self) -> &mut Buffer {
        let Some(Arg::Buffer(buffer)) = self.args.last_mut() else { panic!("the last argument is not a buffer") };
        buffer
    }

    fn buffers(&self) -> impl Iterator<Item = (usize, &Buffer)> {
        self.args.iter().enumerate().filter_map(|(index, arg)| match arg {
            Arg::Buffer(buffer) => Some((index, buffer)),
            Arg::Value(_) => None,
        })
    }

    /// Launches on fresh buffers, and compares every one, inputs too, with the host's result.
    pub fn run(&self, launcher: &mut Launcher<'_>, program: ProgramId, kernel: &str) -> Result<Stats> {
        let (mut args, mut places) = (Vec::new(), Vec::new());
        for arg in &self.args {
            args.push(match arg {
                Arg::Value(value) => value.clone(),
                Arg::Buffer(buffer) => {
                    let skew = if self.skewed { buffer.align } else { 0 };
                    let base = launcher.device().alloc(skew + buffer.before.len())?;
                    let pointer = base + skew as u64;
                    launcher.device().write(pointer, &buffer.before)?;
                    places.push((base, pointer));
                    Argument::Buffer(pointer)
                }
            });
        }
        let Self { grid, block, shared, .. } = *self;
        let stats = launcher.launch(program, &Request { kernel, grid, block, shared, args: &args })?;
        for ((index, buffer), (base, pointer)) in self.buffers().zip(places) {
            let mut bytes = vec![0; buffer.after.len()];
            launcher.device().read(pointer, &mut bytes)?;
            launcher.device().free(base)?;
            buffer.check(index, &bytes, &buffer.after)?;
        }
        Ok(stats)
    }
}

impl Buffer {
    fn check(&self, argument: usize, got: &[u8], expected: &[u8]) -> Result<()> {
        if got == expected {
            return Ok(());
        }
        let [got, expected] = [got, expected].map(|bytes| {
            let bits = |element: &[u8]| element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let mut elements: Vec<u64> = bytes.chunks(self.element_size).map(bits).collect();
            if let Compare::Unordered = self.compare {
                elements.sort_unstable();
            }
            elements
        });
        let mut wrong = (0..got.len()).filter(|&at| !self.compare.accepts(got[at], expected[at]));
        let Some(at) = wrong.next() else { return Ok(()) };
        let (count, total, got, expected) = (1 + wrong.count(), got.len(), got[at], expected[at]);
        Err(format!("argument {argument}[{at}] is {got:#x}, not {expected:#x} ({count} of {total} are wrong)").into())
    }
}

impl Compare {
    fn accepts(self, got: u64, expected: u64) -> bool {
        let [a, b] = [got, expected].map(|bits| f32::from_bits(bits as u32));
        match self {
            _ if got == expected => true,
            Self::AnyNan => a.is_nan() && b.is_nan(),
            Self::Within(tolerance) => (a - b).abs() <= tolerance * (1.0 + b.abs()),
            Self::Bits | Self::Unordered => false,
        }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let alignment = if self.skewed { "skewed" } else { "aligned" };
        write!(f, "grid {:?}, block {:?}, {alignment} buffers", self.grid, self.block)
    }
}
