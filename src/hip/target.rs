//! Which AMD processor the device claims to be, and which of a binary's code objects it then runs.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rdna2ptx::Arch;
use rdna2ptx::container::{Binary, ContainerError};

use crate::error::Result;
use crate::status::Status;
use crate::{registered, settings};

/// Whether the program has been told what the device claims to be.
static TOLD: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy)]
pub struct Claim {
    arch: Arch,
    /// Host code may pick launch shapes by the processor's name, so after that another generation's code will not do.
    relied_on: bool,
}

/// The first call settles the claim, by the fat binaries and by a module that is being loaded.
pub fn claimed(module: Option<&[u8]>) -> Result<Claim> {
    static CLAIMED: OnceLock<Option<Arch>> = OnceLock::new();
    let by_vote = || {
        let held = |image| Binary::parse(image).ok().as_ref().map(supported);
        elect(&registered::get().images().chain(module).filter_map(held).collect::<Vec<_>>())
    };
    let asked = settings::get()?.arch;
    let arch = CLAIMED.get_or_init(|| asked.or_else(by_vote)).ok_or(Status::NoDevice)?;
    Ok(Claim { arch, relied_on: TOLD.load(Relaxed) })
}

/// The processor to report to the program.
pub fn tell() -> Result<Arch> {
    TOLD.store(true, Relaxed);
    Ok(claimed(None)?.arch)
}

impl Claim {
    /// The program picks a module's image itself.
    pub fn for_module(self) -> Self {
        Self { relied_on: false, ..self }
    }

    /// A copy of the code object to run.
    pub fn extract(self, image: &[u8]) -> Result<Vec<u8>> {
        let invalid = |error: ContainerError| Status::InvalidImage.because(error);
        let binary = Binary::parse(image).map_err(invalid)?;
        let (held, claimed) = (supported(&binary), self.arch);
        let Some(arch) = pick(claimed, &held, !self.relied_on) else {
            let names = binary.targets().join(", ");
            return Err(Status::NoBinaryForGpu.because(match held.first() {
                Some(arch) => format!("the device is a {claimed}, and this code is for {names}; try `--arch {arch}`"),
                None => format!("this code is for [{names}], and none of those can be translated"),
            }));
        };
        match &binary.objects(arch.name()).map_err(invalid)?[..] {
            [object] => Ok(object.bytes().map_err(invalid)?.into()),
            many => Err(Status::InvalidImage.because(format_args!("a module is one code object, not {}", many.len()))),
        }
    }
}

fn supported(binary: &Binary<'_>) -> Vec<Arch> {
    binary.targets().into_iter().filter_map(Arch::from_name).collect()
}

/// The processor that the most binaries have code for. Each item is one binary's targets.
fn elect(binaries: &[Vec<Arch>]) -> Option<Arch> {
    let votes = |&arch: &Arch| binaries.iter().filter(|held| native(arch, held).is_some()).count();
    let exact_votes = |arch: &Arch| binaries.iter().filter(|held| held.contains(arch)).count();
    let processors = Arch::all().filter(|&arch| !is_generic(arch));
    processors.min_by_key(|arch| std::cmp::Reverse((votes(arch), exact_votes(arch))))
}

/// The code that AMD's runtime would pick for the processor.
fn native(claimed: Arch, held: &[Arch]) -> Option<Arch> {
    let covers = |&arch: &Arch| is_generic(arch) && arch.generation() == claimed.generation();
    held.contains(&claimed).then_some(claimed).or_else(|| held.iter().copied().find(covers))
}

/// The code to run on the claimed processor.
fn pick(claimed: Arch, held: &[Arch], any_generation: bool) -> Option<Arch> {
    let candidates = || Arch::all().filter(|arch| held.contains(arch));
    let kin = || candidates().find(|arch| arch.generation() == claimed.generation());
    native(claimed, held).or_else(kin).or_else(|| candidates().find(|_| any_generation))
}

fn is_generic(arch: Arch) -> bool {
    arch.name().ends_with("generic")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list(names: &str) -> Vec<Arch> {
        names.split(' ').map(|name| Arch::from_name(name).unwrap()).collect()
    }

    #[test]
    fn the_claim_is_a_real_processor_that_most_binaries_have() {
        let claim = |binaries: &[&str]| elect(&binaries.iter().copied().map(list).collect::<Vec<_>>()).unwrap().name();
        assert_eq!(claim(&["gfx1030 gfx1012", "gfx1012"]), "gfx1012");
        assert_eq!(claim(&["gfx10-3-generic", "gfx1032"]), "gfx1032");
        assert_eq!(claim(&["gfx10-1-generic"]), "gfx1010");
    }

    #[test]
    fn another_generation_is_the_last_resort() {
        let pick = |held, any| pick(list("gfx1031")[0], &list(held), any).map(Arch::name);
        assert_eq!(pick("gfx1030 gfx10-3-generic gfx1031", false), Some("gfx1031"));
        assert_eq!(pick("gfx1030 gfx10-3-generic", false), Some("gfx10-3-generic"));
        assert_eq!(pick("gfx1010 gfx1030", true), Some("gfx1030"));
        assert_eq!([pick("gfx1010", false), pick("gfx1010", true)], [None, Some("gfx1010")]);
    }
}
