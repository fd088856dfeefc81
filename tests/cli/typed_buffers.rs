//! Typed buffer accesses. The formats are those of AMD's RDNA2 manual, and their values come from host arithmetic.

use super::shader::{Code, SAVE, check, descriptor, run, words};

const NUMBERS: &str = "UNORM SNORM USCALED SSCALED UINT SINT";
const ALL: &str = "UNORM SNORM USCALED SSCALED UINT SINT FLOAT";
const WHOLE: &str = "UINT SINT FLOAT";

/// From format 1 on: the widths as the manual names them, which is from the top bits down, and the kinds of each.
const FORMATS: [(&[u32], &str); 14] = [
    (&[8], NUMBERS),
    (&[16], ALL),
    (&[8, 8], NUMBERS),
    (&[32], WHOLE),
    (&[16, 16], ALL),
    (&[10, 11, 11], ALL),
    (&[11, 11, 10], ALL),
    (&[10, 10, 10, 2], NUMBERS),
    (&[2, 10, 10, 10], NUMBERS),
    (&[8; 4], NUMBERS),
    (&[32; 2], WHOLE),
    (&[16; 4], ALL),
    (&[32; 3], WHOLE),
    (&[32; 4], WHOLE),
];
const XYZW: [u32; 4] = [4, 5, 6, 7];
const FORMAT_FROM_GROUP: Code =
    &[("s_add_u32 s5, s4, 1", 0x80058104), ("s_lshl_b32 s5, s5, 12", 0x8f058c05), ("s_or_b32 s3, s3, s5", 0x88030503)];

struct Component {
    first: u32,
    width: u32,
    kind: &'static str,
}

fn formats() -> Vec<Vec<Component>> {
    let format = |widths: &[u32], kind| {
        let starts = widths.iter().rev().scan(0, |end, &width| Some((std::mem::replace(end, *end + width), width)));
        starts.map(|(first, width)| Component { first, width, kind }).collect()
    };
    FORMATS.iter().flat_map(|(widths, kinds)| kinds.split(' ').map(|kind| format(widths, kind))).collect()
}

impl Component {
    fn mask(&self) -> u128 {
        (1 << self.width) - 1
    }

    fn range(&self) -> (f64, f64) {
        let count = 2f64.powi(self.width as i32);
        if self.kind.starts_with('S') { (-count / 2.0, count / 2.0 - 1.0) } else { (0.0, count - 1.0) }
    }

    /// Every small float has five bits of exponent, and only f16 has a sign.
    fn small_float(&self, bits: u32) -> f64 {
        let one = 1 << (self.width.min(15) - 5);
        let (exponent, fraction) = (bits / one % 32, f64::from(bits % one) / f64::from(one));
        let size = match exponent {
            0 => fraction * 2f64.powi(-14),
            31 if fraction == 0.0 => f64::INFINITY,
            31 => f64::NAN,
            _ => (1.0 + fraction) * 2f64.powi(exponent as i32 - 15),
        };
        if bits >= 0x8000 { -size } else { size }
    }

    fn load(&self, texel: u128) -> u32 {
        let (bits, (least, most)) = ((texel >> self.first & self.mask()) as u32, self.range());
        let number = if f64::from(bits) > most { f64::from(bits) + 2.0 * least } else { bits.into() };
        let float = match self.kind {
            _ if self.width == 32 => return bits,
            "UINT" | "SINT" => return number as i32 as u32,
            "UNORM" | "SNORM" => (number / most).max(-1.0),
            "FLOAT" => self.small_float(bits),
            _ => number,
        };
        (float as f32).to_bits()
    }

    fn store(&self, bits: u32) -> u128 {
        let (float, (least, most)) = (f32::from_bits(bits), self.range());
        let number = match self.kind {
            _ if self.width == 32 => bits.into(),
            "UINT" => f64::from(bits).min(most),
            "SINT" => f64::from(bits as i32).clamp(least, most),
            "FLOAT" if float.is_sign_negative() && self.width < 16 => 0.0,
            "FLOAT" => {
                let fits =
                    (0..1 << self.width.min(15)).take_while(|&code| self.small_float(code) <= float.abs().into());
                f64::from(fits.last().unwrap() | bits >> 31 << 15)
            }
            // As measured, scaled components are stored as normalized ones.
            _ => (f64::from(float).clamp(-1.0, 1.0) * most).round().max(least),
        };
        (number as i128 as u128 & self.mask()) << self.first
    }
}

fn texels(bytes: &[u8]) -> Vec<u128> {
    bytes.as_chunks().0.iter().map(|&texel| u128::from_le_bytes(texel)).collect()
}

#[test]
fn loads_every_format() {
    let edges = [0, u32::MAX, 0x8080_8080, 0x7f7f_7f7f, 0x8000_8000, 0x7fff_7fff, 0x7c00_0001, 0xa008_0200];
    let word = |i: u32| edges.get(i as usize / 4).copied().unwrap_or(i.wrapping_mul(0x9e37_79b9));
    let input: Vec<_> = (0..128).flat_map(|i| word(i).to_le_bytes()).collect();
    let load = [("buffer_load_format_xyzw v[4:7], v0, s[0:3], 0 idxen", 0x80000400e00c2000)];
    let output = run(&[FORMAT_FROM_GROUP, &load, SAVE], descriptor(32, 0, XYZW), 77, &input);
    for ((number, format), group) in (1..).zip(formats()).zip(output.chunks(512)) {
        for (texel, got) in texels(&input).into_iter().zip(words(group).chunks(4)) {
            for (i, &got) in got.iter().enumerate() {
                let expected = format.get(i).map_or(0, |component| component.load(texel));
                let nans = format[0].kind == "FLOAT" && [got, expected].iter().all(|&x| f32::from_bits(x).is_nan());
                assert!(got == expected || nans, "format {number}, {texel:#x}[{i}]: {got:#x}, not {expected:#x}");
            }
        }
    }
}

#[test]
fn stores_every_format() {
    let floats =
        [0.0, -0.0, 0.5, 1.0, -1.0, 0.3, -0.7, 1.0009, 3e-6, 2.7, -2.7, 300.0, -300.0, 7e4, -7e4, f32::INFINITY];
    let integers = [1, 2, 3, 127, 128, 255, 256, 511, 1024, 32767, 32768, 65536, 0x8000_0000, 0xff00_0000, 0x7f00_0000];
    let values = [&floats.map(f32::to_bits)[..], &integers].concat();
    let input: Vec<_> = (0..128).flat_map(|i| values[(i / 4 + i % 4 * 7) % 31].to_le_bytes()).collect();
    let store = [
        ("global_load_dwordx4 v[4:7], v1, s[6:7]", 0x04060001dc388000),
        ("s_lshl_b32 s5, s4, 9", 0x8f058904),
        ("s_waitcnt vmcnt(0)", 0xbf8c3f70),
        ("buffer_store_format_xyzw v[4:7], v0, s[0:3], s5 idxen offset:512", 0x05000400e01c2200),
    ];
    // A format of two components stores x and y only if the selectors name no others.
    let outputs =
        [XYZW, [4, 5, 0, 1]].map(|order| run(&[FORMAT_FROM_GROUP, &store], descriptor(32, 0, order), 77, &input));
    for (number, format) in (1..).zip(formats()) {
        let group = &outputs[usize::from(format.len() == 2)][512 * (number - 1)..][..512];
        for (data, got) in words(&input).chunks(4).zip(texels(group)) {
            let expected = format.iter().zip(data).fold(u128::from_le_bytes([0xa5; 16]), |texel, (component, &x)| {
                texel & !(component.mask() << component.first) | component.store(x)
            });
            assert!(got == expected, "format {number}, {data:x?}: {got:#x}, not {expected:#x}");
        }
    }
}

#[test]
fn dst_sel_picks_components_and_gives_one_even_out_of_range() {
    let load = [("buffer_load_format_xyzw v[4:7], v0, s[0:3], 0 idxen", 0x80000400e00c2000)];
    let expected = |lane, one| if lane < 20 { [4 * lane + 2, one, 0, 4 * lane] } else { [0, one, 0, 0] };
    check(&load, descriptor(20, 75, [6, 1, 0, 4]), |i| i, |lane| expected(lane, 1));
    check(&load, descriptor(20, 77, [6, 1, 0, 4]), |i| i, |lane| expected(lane, 1f32.to_bits()));
    check(&load, descriptor(20, 0, [6, 1, 0, 4]), |i| i, |_| [0, 1, 0, 0]);
}

#[test]
fn mtbuf_ignores_the_format_and_dst_sel_of_the_descriptor() {
    let code = [(
        "tbuffer_load_format_xyz v[4:6], v0, s[0:3], 0 format:[BUF_FMT_8_8_SINT] idxen offset:2",
        0x80000400e89a2002,
    )];
    check(&code, descriptor(32, 22, [1; 4]), |_| 0x7f80_0000, |_| [-128i32 as u32, 127, 0, u32::MAX]);
}

#[test]
fn d16_truncates_floats_and_keeps_the_spare_half() {
    let load = [
        ("buffer_load_format_d16_xyz v[4:5], v0, s[0:3], 0 idxen", 0x80000400e2082000),
        ("buffer_load_format_d16_hi_x v6, v0, s[0:3], 0 idxen", 0x80000600e0982000),
    ];
    let floats = [1.0009, -2.0, 0.5, 9.0].map(f32::to_bits);
    check(
        &load,
        descriptor(32, 77, XYZW),
        |i| floats[i as usize % 4],
        |_| [0xc000_3c00, 0xffff_3800, 0x3c00_ffff, u32::MAX],
    );

    let store = [
        ("v_mov_b32 v2, 0xc0003800", 0xc00038007e0402ff),
        ("tbuffer_store_format_d16_xy v2, v0, s[0:3], 0 format:[BUF_FMT_32_32_FLOAT] idxen", 0x80200200ea052000),
        ("buffer_store_format_d16_hi_x v2, v0, s[0:3], 0 idxen offset:8", 0x80000200e09c2008),
        ("global_load_dwordx4 v[4:7], v1, s[6:7]", 0x04060001dc388000),
    ];
    check(&store, descriptor(32, 21, XYZW), |_| 7, |_| [0.5f32.to_bits(), (-2f32).to_bits(), 0xffff_c000, 7]);
}

#[test]
fn an_indexed_swizzled_texel_has_consecutive_words() {
    let mut swizzled = descriptor(32, 75, XYZW);
    swizzled[1] |= 1 << 31;
    let load = [("buffer_load_format_xyzw v[4:7], v0, s[0:3], 0 idxen", 0x80000400e00c2000)];
    check(&load, swizzled, |i| i, |lane| [0, 1, 2, 3].map(|word| lane / 8 * 32 + word + lane % 8));
}
