//! Runs a case in every way that a kernel can be translated and scheduled. `kernel.inc` says what it starts with.

use std::error::Error;

use rdna2ptx::container::CodeObject;
use rdna2ptx::device::{Argument, Cpu, LaunchError, Launcher, ProgramId, Request};
use rdna2ptx::{Module, Options, translate};

/// Each workgroup has this many words of output.
const STRIDE: usize = 1024;

type Expected = fn(u32, u32) -> u32;
type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Clone, Copy)]
pub struct Case {
    pub code: &'static [u8],
    pub name: &'static str,
    /// The workgroups to try: by default, part of a wave, a whole one, and both.
    pub blocks: &'static [u32],
    /// The axis along which a workgroup lies.
    pub axis: usize,
    pub groups: u32,
    /// How many seeded schedules to try, besides the default one.
    pub seeds: u64,
    /// How far a result may be from the expected one.
    pub ulps: u32,
    /// What the optimized PTX must hold, in this order, for a GPU's sake.
    pub ptx: &'static [&'static str],
    /// An instruction without which some schedule must go wrong, to show that the schedules test it.
    pub needs: Option<&'static str>,
}

/// The little-endian word at any offset in the first half of the buffer.
pub fn word_at(offset: u32) -> u32 {
    u32::from_le_bytes([0, 1, 2, 3].map(|byte| (offset + byte) as u8))
}

pub fn launcher(seed: Option<u64>) -> Launcher<'static> {
    Launcher::new(crate::common::open_with_schedule(seed))
}

/// A launcher for a test that expects a fault: only the executor names the cause, and survives it.
pub fn create_executor_launcher() -> Launcher<'static> {
    Launcher::new(Box::new(Cpu::new()))
}

impl Case {
    pub fn new(code: &'static [u8], name: &'static str) -> Self {
        Self { code, name, blocks: &[6, 32, 44], axis: 0, groups: 1, seeds: 4, ulps: 0, ptx: &[], needs: None }
    }

    pub fn object(&self) -> CodeObject<'static> {
        CodeObject::parse(self.code).unwrap()
    }

    pub fn translate(&self, options: Options) -> Module {
        translate(&self.object(), &Options { kernel: Some(self.name.into()), ..options }).unwrap()
    }

    /// `expected` takes a work-item's id and the size of its workgroup.
    pub fn check(&self, expected: Expected) {
        for optimize in [false, true] {
            let module = self.translate(Options { optimize, ..Options::default() });
            for (block, seed) in self.launches() {
                let mut launcher = launcher(seed);
                launcher.set_optimize(optimize);
                launcher.set_disjoint(true);
                let programs = [launcher.add_object(self.object()), launcher.add_ptx(&module.ptx).unwrap()];
                for (program, promises) in programs.into_iter().zip([true, false]) {
                    let way = format!("block {block}, optimize {optimize}, promises {promises}, schedule {seed:?}");
                    let result = self.compare(&mut launcher, program, block, expected);
                    if promises || block % module.kernels[0].block_multiple == 0 {
                        result.unwrap_or_else(|error| panic!("{way}: {error}"));
                    } else {
                        let error = result.expect_err(&way);
                        assert!(matches!(error.downcast_ref(), Some(LaunchError::Unfit { .. })), "{way}: {error}");
                    }
                }
            }
            if optimize {
                self.check_text(&module.ptx, expected);
            }
        }
    }

    fn check_text(&self, ptx: &str, expected: Expected) {
        let mut rest = ptx;
        for part in self.ptx {
            rest = rest.split_once(part).unwrap_or_else(|| panic!("no `{part}` where it belongs in\n{ptx}")).1;
        }
        if let Some(instruction) = self.needs {
            let noticed = self.launches().filter(|launch| launch.0 % 32 == 0).any(|(block, seed)| {
                let ptx = self.translate(Options { block: Some([block, 1, 1]), ..Options::default() }).ptx;
                let without = ptx.replace(&format!("\t{instruction}"), "// ");
                let mut launcher = Launcher::new(Box::new(seed.map_or_else(Cpu::new, Cpu::with_schedule)));
                let program = launcher.add_ptx(&without).unwrap();
                self.compare(&mut launcher, program, block, expected).is_err()
            });
            assert!(noticed, "it passes without `{instruction}`");
        }
    }

    /// Each workgroup size with each schedule.
    fn launches(&self) -> impl Iterator<Item = (u32, Option<u64>)> {
        self.blocks.iter().flat_map(|&block| (0..=self.seeds).map(move |seed| (block, (seed > 0).then_some(seed))))
    }

    fn compare(&self, launcher: &mut Launcher<'_>, program: ProgramId, size: u32, expected: Expected) -> Result<()> {
        let wanted: Vec<u32> = (0..size).map(|id| expected(id, size)).collect();
        let differs = |got: &Vec<u32>| got.iter().zip(&wanted).any(|(got, &wanted)| got.abs_diff(wanted) > self.ulps);
        match self.run(launcher, program, size)?.into_iter().find(differs) {
            Some(got) => Err(format!("\n     got {got:x?}\nexpected {wanted:x?}").into()),
            None => Ok(()),
        }
    }

    /// Gives the results of each workgroup.
    pub fn run(&self, launcher: &mut Launcher<'_>, program: ProgramId, size: u32) -> Result<Vec<Vec<u32>>> {
        let memory: Vec<u8> = (0..4096).map(|at| if at < 2048 { at as u8 } else { 0 }).collect();
        let mut results = vec![0xee; 4 * STRIDE * self.groups as usize];
        let out = launcher.upload(&results)?;
        let args = [Argument::Buffer(launcher.upload(&memory)?), Argument::Buffer(out), 5u32.into()];
        let block = std::array::from_fn(|axis| if axis == self.axis { size } else { 1 });
        launcher.launch(
            program,
            &Request { kernel: self.name, grid: [self.groups, 1, 1], block, shared: 0, args: &args },
        )?;
        launcher.device().read(out, &mut results)?;
        let words: Vec<u32> = results.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        Ok(words.chunks(STRIDE).map(|group| group[..size as usize].to_vec()).collect())
    }
}
