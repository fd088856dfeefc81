//! An instruction's text, spelled as LLVM spells it.

use super::operand::FLOATS;
use super::tables::{Kind, OperandType, decimal, hexadecimal};
use super::{Inst, Location, RawOperand, code};

impl Inst {
    pub fn print(&self, out: &mut String) {
        let (layout, fields) = (self.layout(), self.fields());
        out.push_str(self.opcode.on(self.arch).map_or("", |encoded| encoded.mnemonic));
        out.push_str(layout.suffix);
        let mut separator = " ";
        for (index, (slot, operand)) in layout.slots.iter().zip(self.operands()).enumerate() {
            if operand.shown == 0 {
                continue;
            }
            if !slot.modifier {
                out.push_str(std::mem::replace(&mut separator, ", "));
            }
            match slot.print {
                Some(print) => print(&fields, out),
                None => self.print_operand(&operand, self.row().operands[index], out),
            }
        }
        layout.encoding.modifiers.iter().for_each(|print| print(&fields, out));
        if let Some(second) = self.second() {
            out.push_str(" :: ");
            second.print(out);
        }
    }

    fn print_operand(&self, operand: &RawOperand, ty: OperandType, out: &mut String) {
        let Some(location) = operand.location() else { return };
        let constant = matches!(location, Location::Integer(_) | Location::Float(_) | Location::Literal);
        let (open, close) = match (operand.neg & operand.signs_shown != 0, operand.abs & operand.signs_shown != 0) {
            _ if operand.sext != 0 => ("sext(", ")"),
            (true, true) => ("-|", "|"),
            (false, true) => ("|", "|"),
            (true, false) if constant => ("neg(", ")"),
            (true, false) => ("-", ""),
            (false, false) => ("", ""),
        };
        let double = operand.words > 1 && operand.repeats == 0 || operand.literal == 6;
        out.push_str(open);
        match location {
            Location::Null => out.push_str(if operand.words == 0 { "off" } else { "null" }),
            Location::Vector(first) => {
                registers(out, "v", first, operand.words);
                out.push_str(if operand.half_shown == 0 { "" } else { [".l", ".h"][usize::from(operand.high)] });
            }
            Location::Scalar(first @ 0..code::VCC) => registers(out, "s", first, operand.words),
            Location::Scalar(first @ code::TTMP..code::M0) => registers(out, "ttmp", first - code::TTMP, operand.words),
            Location::Scalar(code::M0) => out.push_str("m0"),
            Location::Scalar(number) => {
                out.push_str(if number < code::EXEC { "vcc" } else { "exec" });
                out.push_str(if operand.words > 1 { "" } else { ["_lo", "_hi"][usize::from(number & 1)] });
            }
            Location::Special(number) => out.push_str(special(number)),
            Location::Integer(value) => decimal(out, value.into()),
            Location::Float(8) if double => out.push_str("0.15915494309189532"),
            Location::Float(index) if operand.literal == 5 => hexadecimal(out, FLOATS[usize::from(index)].1.into()),
            Location::Float(index) => out.push_str(FLOATS[usize::from(index)].0),
            Location::Literal => literal(out, self.literal, operand, ty),
        }
        out.push_str(close);
    }
}

fn registers(out: &mut String, file: &str, first: u16, words: u8) {
    out.push_str(file);
    if words == 1 {
        return decimal(out, first.into());
    }
    out.push('[');
    decimal(out, first.into());
    out.push(':');
    decimal(out, i64::from(first) + i64::from(words) - 1);
    out.push(']');
}

fn special(number: u16) -> &'static str {
    const APERTURES: [&str; 5] =
        ["src_shared_base", "src_shared_limit", "src_private_base", "src_private_limit", "src_pops_exiting_wave_id"];
    const FLAGS: [&str; 4] = ["src_vccz", "src_execz", "src_scc", "src_lds_direct"];
    if number < code::VCCZ {
        APERTURES[usize::from(number - code::SHARED_BASE)]
    } else {
        FLAGS[usize::from(number - code::VCCZ)]
    }
}

/// A literal that an inline constant could have been is marked, so that it assembles to the same bytes.
fn literal(out: &mut String, value: u32, operand: &RawOperand, ty: OperandType) {
    let ty = match operand.literal {
        1 => OperandType { kind: Kind::Float, bits: 16, ..ty },
        2 => OperandType { kind: Kind::Unsigned, bits: 32, ..ty },
        3 | 5 => OperandType { kind: Kind::Unsigned, bits: 16, ..ty },
        _ => ty,
    };
    let small = |value: i64| (-16..=64).contains(&value);
    let mut halves = FLOATS.iter().map(|float| if operand.repeats == 3 { (float.2 >> 16) as u16 } else { float.1 });
    let inline = match (ty.kind, ty.bits) {
        (Kind::Float, 64) => match FLOATS.iter().find(|float| float.3 == u64::from(value) << 32) {
            // LLVM does not mark these.
            Some(float) => return out.push_str(float.0),
            None => value == 0,
        },
        (_, 64) => small(value.into()),
        (Kind::Float, 16) => small((value as i16).into()) || halves.any(|half| half == value as u16),
        (Kind::FloatPair, _) if operand.literal == 4 => {
            small((value as i32).into()) || (0..=64).chain(halves).any(|half| value == u32::from(half) * 0x10001)
        }
        (Kind::FloatPair, _) => small((value as i32).into()) || halves.any(|half| value == u32::from(half)),
        _ => small((value as i32).into()) || FLOATS.iter().any(|float| float.2 == value),
    };
    out.push_str(if inline { "lit(" } else { "" });
    hexadecimal(out, if ty.bits == 16 && !inline { value & 0xffff } else { value }.into());
    out.push_str(if inline { ")" } else { "" });
}
