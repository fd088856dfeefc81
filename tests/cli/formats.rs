//! Every container format is recognised by content, and every damaged one is refused by cause.

use std::io::Write;

use rdna2ptx::container::{ArgKind, Binary, CodeObject, ContainerError};

use super::{Shell, bundle_for, fixture, patched};

const FILES: [&str; 5] = ["counter.co", "plain.bundle", "ccob2.bundle", "ccob3.bundle", "host.so"];

fn file(name: &str) -> Vec<u8> {
    fixture(&format!("fixtures/{name}"))
}

/// The kernels of each gfx1030 code object.
fn kernels(bytes: &[u8]) -> Result<Vec<Vec<String>>, ContainerError> {
    let binary = Binary::parse(bytes)?;
    let objects = binary.objects("gfx1030")?.into_iter();
    objects.map(|object| Ok(object.parse()?.kernels.into_iter().map(|kernel| kernel.name).collect())).collect()
}

fn zstd(bytes: &[u8]) -> Vec<u8> {
    zstd::encode_all(bytes, 3).unwrap()
}

/// Today's clang writes neither version 1 nor zlib, so these follow the format's documentation.
fn ccob(version: u8, zlib: bool, bundle: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bundle).unwrap();
    let packed = if zlib { encoder.finish().unwrap() } else { zstd(bundle) };
    let sizes = match version {
        1 => (bundle.len() as u32).to_le_bytes().to_vec(),
        2 => [24 + packed.len(), bundle.len()].map(|size| (size as u32).to_le_bytes()).concat(),
        _ => [32 + packed.len(), bundle.len()].map(|size| (size as u64).to_le_bytes()).concat(),
    };
    [b"CCOB", &[version, 0, u8::from(!zlib), 0], &sizes[..], &[0; 8], &packed].concat()
}

#[test]
fn every_wrapping_gives_the_same_kernels() {
    for name in &FILES[..4] {
        for bytes in [file(name), zstd(&file(name))] {
            assert_eq!(kernels(&bytes).unwrap(), [["_Z3addi", "_Z4peekPi"]], "{name}");
        }
    }
    for name in ["host.so", "host.a"] {
        assert_eq!(kernels(&file(name)).unwrap(), [["first"], ["second"]], "{name}");
    }
    assert_eq!(Binary::parse(&file("ccob3.bundle")).unwrap().targets(), ["gfx1010", "gfx1030", "gfx90a"]);
}

#[test]
fn compressed_bundles_of_every_version_follow_each_other() {
    let plain = file("plain.bundle");
    let bundles = (1..=3).flat_map(|version| [true, false].map(|zlib| ccob(version, zlib, &plain)));
    let bundles: Vec<_> = bundles.collect();
    for padding in [&[][..], &[0; 100]] {
        assert_eq!(kernels(&bundles.join(padding)).unwrap(), [["_Z3addi", "_Z4peekPi"]; 6]);
    }
}

#[test]
fn metadata_matches_the_source() {
    let bytes = file("locals.co");
    let object = CodeObject::parse(&bytes).unwrap();
    let kernel = object.kernel("locals").unwrap();
    let args: Vec<_> =
        kernel.explicit_args().map(|arg| (arg.name.as_deref().unwrap(), arg.offset, &arg.kind)).collect();
    assert_eq!(args, [("out", 0, &ArgKind::Buffer), ("a", 8, &ArgKind::DynamicLds), ("b", 12, &ArgKind::DynamicLds)]);
    assert_eq!((kernel.required_block, kernel.descriptor.lds_size), (Some([5, 1, 1]), 20));
    assert!(object.functions.iter().any(|function| function.name == "locals" && function.address == kernel.address));
    assert_eq!((object.version, CodeObject::parse(&file("counter.co")).unwrap().version), (6, 4));
}

#[test]
fn pointers_in_the_image_are_relocated() {
    const BASE: u64 = 0x7000_0000_0000;
    let bytes = fixture("kernels/gfx1030/tables.co");
    let object = CodeObject::parse(&bytes).unwrap();
    let image = object.image(BASE);
    let word = |at: u64| u64::from_le_bytes(*image[at as usize..].first_chunk().unwrap());
    let first_values = object.relocations.iter().map(|pointer| word(word(pointer.address) - BASE) as u32);
    assert_eq!(first_values.collect::<Vec<_>>(), [0, 2, 11]);
}

#[test]
fn a_file_cut_anywhere_is_refused() {
    let plain = file("plain.bundle");
    for bytes in FILES.map(file).into_iter().chain([zstd(&plain), ccob(1, false, &plain), ccob(1, true, &plain)]) {
        for length in (24..bytes.len()).step_by(97).chain([bytes.len() - 1]) {
            let result = kernels(&bytes[..length]);
            assert!(matches!(result, Err(ContainerError::Truncated(_))), "{length} of {}: {result:?}", bytes.len());
        }
    }
}

#[test]
fn damage_to_any_byte_is_refused_or_harmless() {
    for mut bytes in [fixture("kernels/gfx1030/tables.co"), file("ccob3.bundle"), file("plain.bundle")] {
        let mut refused = 0;
        for at in 0..bytes.len().min(6000) {
            for flip in [0x01, 0xff] {
                bytes[at] ^= flip;
                refused += usize::from(kernels(&bytes).is_err());
                bytes[at] ^= flip;
            }
        }
        assert!(refused > 50, "only {refused} were refused");
    }
}

#[test]
fn each_bad_file_gets_one_clear_message() {
    let shell = Shell::with(&[]);
    let object = || file("counter.co");
    let mut huge = file("ccob3.bundle");
    huge[22] = 1;
    let cases = [
        (object()[..2000].to_vec(), "truncated"),
        (file("host.so")[..9000].to_vec(), "truncated"),
        (Vec::new(), "not an AMDGPU code object"),
        (b"hello".to_vec(), "not an AMDGPU code object"),
        (file("cdna.co"), "no RDNA code: the file holds gfx90a"),
        (patched(file("host.so"), b".hip_fatbin", b".hip_thinbn"), "no .hip_fatbin section"),
        (patched(file("host.so"), b".hip_fatbin", b".nv_fatbin\0"), "a CUDA binary"),
        (patched(object(), b"\x03\0\xe0\0", b"\x03\0\xbe\0"), "a CUDA binary"),
        (b"\x50\xed\x55\xba\x01\0\x10\0".to_vec(), "a CUDA binary"),
        (file("bitcode.o"), "LLVM bitcode"),
        (bundle_for("gfx1030", b"BC\xc0\xde\x35\x14"), "LLVM bitcode"),
        (bundle_for("amdgcnspirv", b"\x03\x02\x23\x07"), "SPIR-V"),
        (fixture("hazards/kernel.inc"), "assembly text; assemble it"),
        (b"!<thin>\n".to_vec(), "a thin archive"),
        (patched(object(), b"\x01\x01\x40\x02", b"\x01\x01\x40\x01"), "code object v3 is not supported"),
        (file("undefined.co"), "undefined symbol \"elsewhere\""),
        (patched(object(), b"segment_size\x04", b"segment_size\x02"), "inconsistent metadata for kernel \"_Z3addi\""),
        (huge, "larger than the limit"),
    ];
    for (bytes, reason) in cases {
        shell.write("bad", bytes);
        shell.refuses(1, "translate bad -o out.ptx", reason);
        shell.refuses(1, "run bad --grid 1 --block 1 out:i32:1:out.npy", reason);
    }
    shell.refuses(1, "translate missing -o out.ptx", "missing: ");
}
