//! Processor names: from an ELF header's flags, or from the identifier of a bundle's entry.

/// `EF_AMDGPU_MACH` values. Other families are here so that a refusal can name them.
#[rustfmt::skip]
const PROCESSORS: &[(u8, &str)] = &[
    (0x20, "gfx600"), (0x21, "gfx601"), (0x3a, "gfx602"),
    (0x22, "gfx700"), (0x23, "gfx701"), (0x24, "gfx702"), (0x25, "gfx703"), (0x26, "gfx704"), (0x3b, "gfx705"),
    (0x28, "gfx801"), (0x29, "gfx802"), (0x2a, "gfx803"), (0x3c, "gfx805"), (0x2b, "gfx810"),
    (0x2c, "gfx900"), (0x2d, "gfx902"), (0x2e, "gfx904"), (0x2f, "gfx906"), (0x30, "gfx908"), (0x31, "gfx909"),
    (0x3f, "gfx90a"), (0x32, "gfx90c"), (0x40, "gfx940"), (0x4b, "gfx941"), (0x4c, "gfx942"), (0x4f, "gfx950"),
    (0x33, "gfx1010"), (0x34, "gfx1011"), (0x35, "gfx1012"), (0x42, "gfx1013"),
    (0x36, "gfx1030"), (0x37, "gfx1031"), (0x38, "gfx1032"), (0x39, "gfx1033"), (0x3e, "gfx1034"), (0x3d, "gfx1035"),
    (0x45, "gfx1036"),
    (0x41, "gfx1100"), (0x46, "gfx1101"), (0x47, "gfx1102"), (0x44, "gfx1103"),
    (0x43, "gfx1150"), (0x4a, "gfx1151"), (0x55, "gfx1152"), (0x58, "gfx1153"),
    (0x48, "gfx1200"), (0x4e, "gfx1201"), (0x49, "gfx1250"), (0x5a, "gfx1251"),
    (0x51, "gfx9-generic"), (0x5f, "gfx9-4-generic"), (0x52, "gfx10-1-generic"), (0x53, "gfx10-3-generic"),
    (0x54, "gfx11-generic"), (0x59, "gfx12-generic"),
];

/// Whether a processor name, such as `gfx1030` or `gfx11-generic`, is of an RDNA generation.
pub fn is_rdna(target: &str) -> bool {
    // gfx125x shares a major number with RDNA 4, but is a data-centre architecture.
    ["gfx10", "gfx11", "gfx120", "gfx12-generic"].iter().any(|family| target.starts_with(family))
}

/// A target id without its feature suffixes: `gfx1010` for `gfx1010:xnack-`.
pub fn processor(target: &str) -> &str {
    target.split_once(':').map_or(target, |(processor, _)| processor)
}

pub(super) fn from_elf_flags(flags: u32) -> String {
    let mach = flags as u8;
    match PROCESSORS.iter().find(|&&(number, _)| number == mach) {
        Some(&(_, name)) => name.into(),
        None => format!("unknown processor {mach:#x}"),
    }
}

/// Takes `hipv4-amdgcn-amd-amdhsa--gfx1010:xnack-` to `gfx1010`. The host's entry has no processor.
pub(super) fn from_bundle_id(id: &str) -> Option<&str> {
    let id = Some(processor(id)).filter(|id| !id.starts_with("host-"))?;
    // The number of dashes before the processor varies with the clang version, and generic processors hold dashes.
    let dash = id.find("-gfx").or_else(|| id.rfind('-'))?;
    Some(&id[dash + 1..]).filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::from_bundle_id;

    #[test]
    fn bundle_ids_name_their_processor() {
        assert_eq!(from_bundle_id("hipv4-amdgcn-amd-amdhsa--gfx1010:xnack-"), Some("gfx1010"));
        assert_eq!(from_bundle_id("hip-amdgcn-amd-amdhsa-gfx803"), Some("gfx803"));
        assert_eq!(from_bundle_id("hipv4-amdgcn-amd-amdhsa-unknown-gfx10-3-generic"), Some("gfx10-3-generic"));
        assert_eq!(from_bundle_id("hip-spirv64-amd-amdhsa--amdgcnspirv"), Some("amdgcnspirv"));
        assert_eq!(from_bundle_id("host-x86_64-unknown-linux-gnu-"), None);
    }
}
