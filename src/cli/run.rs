//! `rdna2ptx run`: a file and a launch in; the kernel's output buffers, and their first values or its cost, out.

use std::path::Path;

use rdna2ptx::container::{Binary, ContainerError};
use rdna2ptx::device::{Argument, Cpu, Cuda, Device, DevicePtr, Launcher, ProgramId, Request, Stats};

use super::argument::{Spec, parse_spec};
use super::array::Array;
use super::input::{self, Input};
use super::value::{parse_number, parse_shape};
use super::{Result, Stop, about, names, output, terminal};

const ARGUMENTS: &str = "\
Each ARG is one kernel argument:
  i32:-5  u64:0xff  f32:2.5   by value: i8 to i64, u8 to u64, f16, bf16, f32, f64, bool
  bytes:0a0b0c                a struct by value
  in:x.npy                    a buffer read from a file
  inout:y.npy                 the same, written back after a successful run
  out:f32:1024:z.npy          a zeroed buffer, saved after a successful run
  null                        a null pointer
  lds:4096                    bytes of LDS for an OpenCL __local pointer";

/// Launch one kernel of a file, or of PTX text
#[derive(clap::Args)]
#[command(after_help = ARGUMENTS)]
pub struct Run {
    #[command(flatten)]
    input: Input,
    /// Workgroups in each dimension
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_shape)]
    grid: [u32; 3],
    /// Work-items of a workgroup in each dimension
    #[arg(long, value_name = "X[,Y[,Z]]", value_parser = parse_shape)]
    block: [u32; 3],
    /// Dynamic LDS
    #[arg(long, value_name = "BYTES", value_parser = parse_number::<u32>, default_value_t = 0)]
    shared: u32,
    /// Where to run [default: an NVIDIA GPU if there is one, else the CPU executor]
    #[arg(long)]
    device: Option<DeviceKind>,
    /// Run on the CPU executor, interleaving threads as freely as PTX allows
    #[arg(long, value_name = "SEED", value_parser = parse_number::<u64>)]
    schedule: Option<u64>,
    /// Run the plain lockstep translation
    #[arg(long)]
    no_opt: bool,
    /// Print the launch's cost as JSON, in place of the first values
    #[arg(long)]
    stats: bool,
    /// The kernel's arguments
    #[arg(value_name = "ARG", value_parser = parse_spec)]
    args: Vec<Spec>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum DeviceKind {
    Cpu,
    Cuda,
}

/// A buffer to save once the kernel has run.
struct Output<'a> {
    path: &'a Path,
    pointer: DevicePtr,
    array: Array,
}

impl Run {
    pub fn execute(self) -> Result<()> {
        let device = self.open_device()?;
        let bytes = input::read(&self.input.file)?;
        let binary = Binary::parse(&bytes);
        let mut launcher = Launcher::new(device);
        launcher.set_optimize(!self.no_opt);
        // Each buffer gets an allocation of its own.
        launcher.set_disjoint(true);
        launcher.set_observers(rdna2ptx::Observers::None);
        let (kernel, program) = match (&binary, as_ptx(&bytes)) {
            _ if let Some(shader) = self.input.shader(&bytes)? => {
                (shader.kernels[0].name.clone(), launcher.add_object(shader))
            }
            (Ok(binary), _) => {
                let (kernel, object) = self.input.find_kernel(&self.input.objects(binary)?)?;
                (kernel, launcher.add_object(object))
            }
            (Err(ContainerError::Ptx | ContainerError::Unrecognized), Some(ptx)) => self.add_ptx(&mut launcher, ptx)?,
            (Err(error), _) => return Err(about(&self.input.file)(error)),
        };
        let (args, mut outputs) = self.upload(&mut launcher)?;
        terminal::note(format_args!("device: {}", launcher.device().name()));
        let Self { grid, block, shared, .. } = self;
        let stats = launcher.launch(program, &Request { kernel: &kernel, grid, block, shared, args: &args })?;
        for output in &mut outputs {
            launcher.device().read(output.pointer, &mut output.array.data)?;
        }
        let files = outputs.iter().map(|output| output.array.to_file().map_err(about(output.path)));
        let files = files.collect::<Result<Vec<_>>>()?;
        output::write_files(&outputs.iter().zip(&files).map(|(o, file)| (o.path, &file[..])).collect::<Vec<_>>())?;
        if self.stats {
            return terminal::print_json(&stats_json(&kernel, &launcher.device().name(), stats));
        }
        let line = |o: &Output<'_>| format!("{}: {}\n", terminal::escape(&o.path.to_string_lossy()), o.array.preview());
        terminal::print(&outputs.iter().map(line).collect::<String>())
    }

    fn open_device(&self) -> Result<Box<dyn Device>> {
        Ok(match (self.device, self.schedule) {
            (Some(DeviceKind::Cuda), Some(_)) => return Err(Stop::Usage("--schedule needs --device cpu".into())),
            (Some(DeviceKind::Cuda), None) => Box::new(Cuda::open()?),
            (_, Some(seed)) => Box::new(Cpu::with_schedule(seed)),
            (None, None) if let Ok(gpu) = Cuda::open() => Box::new(gpu),
            (_, None) => Box::new(Cpu::new()),
        })
    }

    fn add_ptx(&self, launcher: &mut Launcher<'_>, ptx: &str) -> Result<(String, ProgramId)> {
        let program = launcher.add_ptx(ptx).map_err(about(&self.input.file))?;
        Ok((names::select(launcher.kernels(program), self.input.kernel.as_deref())?.into(), program))
    }

    fn upload(&self, launcher: &mut Launcher<'_>) -> Result<(Vec<Argument>, Vec<Output<'_>>)> {
        let (mut args, mut outputs) = (Vec::new(), Vec::<Output<'_>>::new());
        for spec in &self.args {
            let (path, array) = match spec {
                Spec::Ready(argument) => {
                    args.push(argument.clone());
                    continue;
                }
                Spec::In(path) | Spec::InOut(path) => (path, Array::parse(&input::read(path)?)),
                Spec::Out { element, shape, path } => (path, Array::zeroed(*element, shape)),
            };
            let array = array.map_err(about(path))?;
            let pointer = launcher.upload(&array.data)?;
            args.push(Argument::Buffer(pointer));
            if !matches!(spec, Spec::In(_)) {
                if outputs.iter().any(|output| output::same_file(output.path, path)) {
                    return Err(Stop::Usage(format!("two buffers would be saved to {}", path.display())));
                }
                outputs.push(Output { path, pointer, array });
            }
        }
        Ok((args, outputs))
    }
}

/// PTX taken out of a CUDA binary ends in NULs, and an editor may have put a byte-order mark before it.
fn as_ptx(bytes: &[u8]) -> Option<&str> {
    let text = str::from_utf8(bytes).ok()?.trim_end_matches('\0').trim_start_matches('\u{feff}');
    text.lines().any(|line| line.trim_start().starts_with(".version")).then_some(text)
}

fn stats_json(kernel: &str, device: &str, stats: Stats) -> String {
    let mut json = serde_json::json!({ "kernel": kernel, "device": device });
    if let Some(issued) = stats.issued {
        json["issued"] = issued.into();
    }
    if let Some(fences) = stats.fences {
        json["fences"] = fences.into();
    }
    if let Some(microseconds) = stats.microseconds {
        json["microseconds"] = microseconds.into();
    }
    json.to_string()
}
