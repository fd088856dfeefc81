//! The host's side: allocations, variables and parameters.

use rdna2ptx::device::{Cpu, Device, DeviceError, Dispatch};

use crate::harness::HEADER;

fn launch(cpu: &mut Cpu, text: &str, entry: &str, params: &[Vec<u8>]) -> Result<u32, DeviceError> {
    let (module, mut word) = (cpu.load(text)?, [0; 4]);
    cpu.launch(module, &Dispatch { entry, grid: [1; 3], block: [1; 3], shared: 0, params })?;
    let result = cpu.variable(module, "result")?;
    cpu.read(result, &mut word).map(|()| u32::from_le_bytes(word))
}

#[test]
fn parameters_must_fit_the_entry() {
    let text = format!(
        "{HEADER}.global .u32 result;
        .entry k(.param .u8 a, .param .align 4 .b8 b[8]) {{ .reg .u32 r; ld.param.u32 r, [b+4]; st.global.u32 [result], r; }}
        .entry large(.param .b8 a[4353]) {{ ret; }}"
    );
    let cpu = &mut Cpu::new();
    assert_eq!(launch(cpu, &text, "k", &[vec![0], (1..9).collect()]).unwrap(), 0x0807_0605);
    assert_eq!(launch(cpu, &text, "large", &[vec![0; 4353]]).unwrap(), 0);
    let mut refusal = |text: &str, entry, params: &[Vec<u8>]| launch(cpu, text, entry, params).unwrap_err().to_string();
    assert_eq!(refusal(&text, "k", &[vec![0; 4]]), "`k` takes parameters of [1, 8] bytes, but was given [4]");
    assert_eq!(refusal(&text, "other", &[]), "the module has no entry `other`");
    assert!(refusal(&text.replace("8.7", "8.0"), "large", &[vec![0; 4353]]).contains("allows 4352"));
}

#[test]
fn allocations_hold_garbage_and_end_where_they_end() {
    let (mut cpu, mut bytes) = (Cpu::new(), [0; 1000]);
    let ptr = cpu.alloc(bytes.len()).unwrap();
    cpu.read(ptr, &mut bytes).unwrap();
    assert!(ptr % 256 == 0 && !bytes.contains(&0));
    assert!(cpu.write(ptr + 1, &bytes).is_err());
    cpu.free(ptr).unwrap();
    assert!(cpu.read(ptr, &mut bytes).is_err() && cpu.free(ptr).is_err() && cpu.alloc(usize::MAX).is_err());
}

#[cfg(feature = "cuda")]
#[test]
fn a_gpu_opens_or_is_reported_as_unavailable() {
    match rdna2ptx::device::Cuda::open() {
        Ok(cuda) => assert!(cuda.name().contains(&format!("sm_{}", cuda.sm()))),
        Err(error) => assert!(matches!(error, DeviceError::Unavailable(_)), "{error}"),
    }
}
