//! Bare shader bytes, as a console or a Vulkan driver holds them, made into a code object with one kernel.

use std::borrow::Cow;

use super::{Abi, Arg, ArgKind, CodeObject, ContainerError, Descriptor, Kernel, Result, Segment};

/// The registers that go with a bare compute shader.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RawShader {
    /// The processor: `gfx1013`.
    pub target: String,
    /// Lanes in a wave: 32 or 64.
    pub wave_size: u32,
    /// `COMPUTE_PGM_RSRC1`.
    pub rsrc1: u32,
    /// `COMPUTE_PGM_RSRC2`.
    pub rsrc2: u32,
    /// `COMPUTE_PGM_RSRC3`.
    pub rsrc3: u32,
    /// With `Some(n)`, one more parameter comes first: a pointer to the guest's memory. Every global address then
    /// means that pointer plus the address modulo 2^n.
    pub guest_bits: Option<u32>,
}

impl<'a> CodeObject<'a> {
    /// A code object whose one kernel, `main`, starts at the first byte of `code`. Its parameters are the shader's
    /// user SGPRs, a word each.
    pub fn from_raw(code: &'a [u8], shader: &RawShader) -> Result<Self> {
        let RawShader { wave_size, rsrc1, rsrc2, rsrc3, guest_bits, .. } = *shader;
        if ![32, 64].contains(&wave_size) {
            return Err(ContainerError::Shader(format!("a wave has 32 or 64 lanes, not {wave_size}")));
        }
        if let Some(bits) = guest_bits.filter(|bits| !(1..=64).contains(bits)) {
            return Err(ContainerError::Shader(format!("a guest address has 1 to 64 bits, not {bits}")));
        }
        let first = if guest_bits.is_some() { 8 } else { 0 };
        let guest = guest_bits.map(|_| Arg { name: Some("memory".into()), offset: 0, size: 8, kind: ArgKind::Buffer });
        let sgpr = |n| Arg { name: Some(format!("s{n}")), offset: first + 4 * n, size: 4, kind: ArgKind::Value };
        let (sgprs, lds_size, properties) =
            (rsrc2 >> 1 & 31, (rsrc2 >> 15 & 511) * 512, u16::from(wave_size == 32) << 10);
        let kernel = Kernel {
            name: "main".into(),
            address: 0,
            abi: Abi::Raw { guest_bits },
            args: guest.into_iter().chain((0..sgprs).map(sgpr)).collect(),
            kernarg_size: first + 4 * sgprs,
            max_block_size: 1024,
            required_block: None,
            stack: (rsrc2 & 1 != 0).then_some(Kernel::DEFAULT_STACK),
            dynamic_shape: false,
            descriptor: Descriptor { lds_size, scratch_size: 0, rsrc1, rsrc2, rsrc3, properties },
        };
        let segment = Segment { address: 0, size: code.len() as u64, bytes: Cow::Borrowed(code), executable: true };
        let (target, functions, relocations) = (super::processor(&shader.target).into(), Vec::new(), Vec::new());
        Ok(Self {
            target,
            version: 0,
            kernels: vec![kernel],
            functions,
            variables: Vec::new(),
            segments: vec![segment],
            relocations,
            constructor: None,
            constructors: Vec::new(),
            destructor: None,
        })
    }
}
