//! Wraps a few lines of PTX in an entry, runs it, and gives what it wrote.

use rdna2ptx::device::{Cpu, Device, DeviceError, Dispatch};

pub const HEADER: &str = ".version 8.7\n.target sm_90\n.address_size 64\n";
pub const SEEDS: std::ops::Range<u64> = 0..12;

/// An entry whose body finds its thread's index in `%t`, its block's in `%b`, a zeroed buffer in `%out`, and the
/// address of its own word of that buffer in `%mine`.
#[derive(Clone, Copy)]
pub struct Kernel<'a> {
    pub module: &'a str,
    pub attributes: &'a str,
    pub body: &'a str,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared: u32,
}

pub fn kernel(threads: u32, body: &str) -> Kernel<'_> {
    Kernel { module: "", attributes: "", body, grid: [1; 3], block: [threads, 1, 1], shared: 0 }
}

impl Kernel<'_> {
    pub fn text(&self) -> String {
        let Self { module, attributes, body, .. } = self;
        format!(
            "{HEADER}{module}
            .visible .entry k(.param .u64 out) {attributes} {{
            .reg .b16 %h<8>; .reg .b32 %r<24>, %t, %b, %n; .reg .b64 %d<8>, %out, %mine; .reg .pred %p<4>;
            mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; mov.u32 %n, %ntid.x; mad.lo.u32 %n, %n, %b, %t;
            ld.param.u64 %out, [out]; mad.wide.u32 %mine, %n, 4, %out;
            {body}
            }}"
        )
    }

    /// The buffer's 1,024 words, and the instructions that the body issued.
    pub fn launch(&self, mut cpu: Cpu) -> Result<(Vec<u32>, u64), DeviceError> {
        let (mut bytes, Self { grid, block, shared, .. }) = (vec![0; 4096], *self);
        let (module, out) = (cpu.load(&self.text())?, cpu.alloc(bytes.len())?);
        cpu.write(out, &bytes)?;
        let params = &[out.to_le_bytes().to_vec()];
        let stats = cpu.launch(module, &Dispatch { entry: "k", grid, block, shared, params })?;
        cpu.read(out, &mut bytes)?;
        let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        Ok((words, stats.issued.unwrap() - 2 * u64::from(block[0].div_ceil(32) * grid[0])))
    }

    #[track_caller]
    pub fn run(&self) -> Vec<u32> {
        self.launch(Cpu::new()).unwrap().0
    }

    /// What each seed gives.
    pub fn scheduled(&self) -> impl Iterator<Item = Result<Vec<u32>, DeviceError>> {
        SEEDS.map(|seed| self.launch(Cpu::with_schedule(seed)).map(|result| result.0))
    }

    /// Checks the first `count` words, with no schedule and with every seed.
    #[track_caller]
    pub fn gives(&self, count: u32, expected: impl Fn(u32) -> u32) {
        let expected: Vec<u32> = (0..count).map(expected).collect();
        assert_eq!(self.run()[..expected.len()], expected);
        for (words, seed) in self.scheduled().zip(SEEDS) {
            assert_eq!(words.unwrap()[..expected.len()], expected, "with seed {seed}");
        }
    }

    /// Checks that each word is its thread's.
    #[track_caller]
    pub fn each(&self, expected: impl Fn(u32) -> u32) {
        self.gives(self.block[0] * self.grid[0], expected);
    }

    #[track_caller]
    pub fn fails(&self, wanted: &str) {
        let message = self.launch(Cpu::new()).map(drop).expect_err(self.body).to_string();
        assert!(message.contains(wanted), "`{wanted}` is not in: {message}");
    }
}

/// Runs lines that leave a result in `%h0`, `%r0`, `%d0` or `%p0`, whichever the last one names first.
#[track_caller]
pub fn evaluate(lines: &str) -> u64 {
    let last = lines.rsplit(';').next().unwrap();
    let store = match &last[last.find('%').unwrap()..][..2] {
        "%h" => "st.u16 [%out], %h0;",
        "%r" => "st.u32 [%out], %r0;",
        "%d" => "st.u64 [%out], %d0;",
        _ => "@%p0 st.u32 [%out], 1;",
    };
    let words = kernel(1, &format!("{lines}; {store}")).run();
    u64::from(words[1]) << 32 | u64::from(words[0])
}

/// Checks a table with one `instructions => hexadecimal result` on each line.
#[track_caller]
pub fn check(table: &str) {
    for line in table.trim().lines() {
        let (lines, expected) = line.split_once("=>").unwrap();
        let (got, expected) = (evaluate(lines), u64::from_str_radix(expected.trim(), 16).unwrap());
        assert_eq!(got, expected, "{} gave {got:#x}", lines.trim());
    }
}
