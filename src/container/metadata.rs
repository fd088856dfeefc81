//! MessagePack notes and kernel descriptors in, checked [`Kernel`]s out.

use serde::Deserialize;

use super::elf::Descriptors;
use super::{Abi, Arg, ArgKind, CodeObject, ContainerError, Descriptor, Kernel, Result};

/// The hardware's bound on a workgroup.
const MOST_WORK_ITEMS: u32 = 1024;
/// Far beyond what any runtime accepts. It bounds what later stages allocate for an argument block.
const LARGEST_KERNARG: u32 = 1 << 20;
const USES_DYNAMIC_STACK: u16 = 1 << 11;

#[derive(Deserialize)]
struct Note {
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<KernelNote>,
}

#[derive(Deserialize)]
struct KernelNote {
    #[serde(rename = ".symbol")]
    symbol: String,
    #[serde(rename = ".kind", default)]
    kind: String,
    #[serde(rename = ".args", default)]
    args: Vec<ArgNote>,
    #[serde(rename = ".kernarg_segment_size")]
    kernarg_size: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    max_block_size: u32,
    #[serde(rename = ".reqd_workgroup_size")]
    required_block: Option<[u32; 3]>,
    #[serde(rename = ".wavefront_size")]
    wave_size: u32,
    #[serde(rename = ".uses_dynamic_stack", default)]
    dynamic_stack: bool,
}

#[derive(Deserialize)]
struct ArgNote {
    #[serde(rename = ".name")]
    name: Option<String>,
    #[serde(rename = ".offset")]
    offset: u32,
    #[serde(rename = ".size")]
    size: u32,
    #[serde(rename = ".value_kind")]
    kind: String,
}

/// Gives `object`, which has its image, the kernels that `notes` describe.
pub(super) fn read(notes: &[&[u8]], descriptors: &Descriptors<'_>, object: &mut CodeObject<'_>) -> Result<()> {
    if notes.is_empty() && !descriptors.is_empty() {
        return Err(ContainerError::Malformed("the code object has kernels but no metadata".into()));
    }
    let mut names = rustc_hash::FxHashSet::default();
    for &bytes in notes {
        let mut reader = rmp_serde::Deserializer::from_read_ref(bytes);
        // Unknown keys are skipped by recursion, which must not reach the end of the stack.
        reader.set_max_depth(32);
        let note = Note::deserialize(&mut reader)
            .map_err(|error| ContainerError::Malformed(format!("cannot read the metadata: {error}")))?;
        for note in note.kernels {
            let name = note.symbol.strip_suffix(".kd").unwrap_or(&note.symbol).to_owned();
            match note.kind.as_str() {
                "init" => object.constructors.push(name.clone()),
                "fini" => object.destructor = Some(name.clone()),
                _ => {}
            }
            let kernel = match names.insert(name.clone()) {
                true => kernel(&name, note, descriptors, object),
                false => Err("it is described twice".into()),
            };
            object.kernels.push(kernel.map_err(|reason| ContainerError::Metadata { kernel: name, reason })?);
        }
    }
    object.kernels.sort_by_key(|kernel| kernel.address);
    Ok(())
}

type Checked<T> = std::result::Result<T, String>;

fn kernel(name: &str, note: KernelNote, descriptors: &Descriptors<'_>, object: &CodeObject<'_>) -> Checked<Kernel> {
    let &at = descriptors.get(note.symbol.as_bytes()).ok_or("its descriptor has no symbol")?;
    let bytes = object.bytes_at(at, 64).ok_or("its descriptor is outside the image")?;
    let words: Vec<u32> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    let descriptor = Descriptor {
        lds_size: words[0],
        scratch_size: words[1],
        rsrc3: words[11],
        rsrc1: words[12],
        rsrc2: words[13],
        properties: words[14] as u16,
    };
    let address = at.wrapping_add(u64::from(words[5]) << 32 | u64::from(words[4]));
    let in_code = object.segment_at(address).is_some_and(|segment| segment.executable);
    if !in_code || !address.is_multiple_of(4) || object.bytes_at(address, 4).is_none() {
        return Err(format!("its entry point {address:#x} is not in the code"));
    }
    if note.wave_size != descriptor.wave_size() {
        return Err(format!("it is wave{}, but its descriptor says wave{}", note.wave_size, descriptor.wave_size()));
    }
    if !(1..=MOST_WORK_ITEMS).contains(&note.max_block_size) {
        return Err(format!("its workgroups hold up to {} work-items", note.max_block_size));
    }
    // All zeros is the format's way to say that any shape will do.
    let required_block = note.required_block.filter(|&block| block != [0; 3]);
    if let Some(block) = required_block
        && !(1..=MOST_WORK_ITEMS).contains(&block.into_iter().fold(1, u32::saturating_mul))
    {
        return Err(format!("it requires the impossible workgroup {block:?}"));
    }
    Ok(Kernel {
        name: name.into(),
        address,
        args: args(note.args, note.kernarg_size)?,
        kernarg_size: note.kernarg_size,
        max_block_size: note.max_block_size,
        required_block,
        abi: Abi::Hsa,
        stack: (note.dynamic_stack || descriptor.properties & USES_DYNAMIC_STACK != 0).then_some(Kernel::DEFAULT_STACK),
        descriptor,
        dynamic_shape: false,
    })
}

fn args(mut notes: Vec<ArgNote>, kernarg_size: u32) -> Checked<Vec<Arg>> {
    if kernarg_size > LARGEST_KERNARG {
        return Err(format!("its arguments take {kernarg_size} bytes"));
    }
    notes.sort_by_key(|note| note.offset);
    let mut free = 0;
    let check = |ArgNote { name, offset, size, kind }| {
        let kind = match kind.as_str() {
            "by_value" => ArgKind::Value,
            "global_buffer" => ArgKind::Buffer,
            "dynamic_shared_pointer" => ArgKind::DynamicLds,
            _ => match kind.strip_prefix("hidden_") {
                Some(hidden) => ArgKind::Hidden(hidden.into()),
                None => ArgKind::Opaque(kind),
            },
        };
        let end = offset.saturating_add(size);
        if offset < std::mem::replace(&mut free, end) {
            Err(format!("the argument at offset {offset} overlaps the one before"))
        } else if end > kernarg_size {
            Err(format!("the argument at offset {offset} ends past the {kernarg_size} bytes of the block"))
        } else if kind == ArgKind::Buffer && size != 8 || kind == ArgKind::DynamicLds && size != 4 {
            Err(format!("the pointer at offset {offset} has {size} bytes"))
        } else {
            Ok(Arg { name, offset, size, kind })
        }
    };
    notes.into_iter().map(check).collect()
}
