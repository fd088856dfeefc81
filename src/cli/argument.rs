//! `run`'s kernel arguments: text in; a value, or the file behind a buffer, out.

use std::path::PathBuf;

use rdna2ptx::device::Argument;

use super::array::{Element, Kind};
use super::value::{Parsed, parse_integer, parse_number};

/// One ARG of `run`.
#[derive(Clone, Debug, PartialEq)]
pub enum Spec {
    Ready(Argument),
    In(PathBuf),
    InOut(PathBuf),
    Out { element: Element, shape: Vec<u64>, path: PathBuf },
}

pub fn parse_spec(text: &str) -> Parsed<Spec> {
    const FORMS: &str = "expected TYPE:VALUE, bytes:HEX, in:FILE, inout:FILE, out:TYPE:COUNT:FILE, lds:BYTES or null";
    if text == "null" {
        return Ok(Spec::Ready(Argument::Buffer(0)));
    }
    let (form, rest) = text.split_once(':').filter(|(_, rest)| !rest.is_empty()).ok_or(FORMS)?;
    Ok(match form {
        "inout" if rest == "-" => return Err("standard input cannot be written back".into()),
        "in" => Spec::In(rest.into()),
        "inout" => Spec::InOut(rest.into()),
        "out" => {
            let parts: Vec<_> = rest.splitn(3, ':').filter(|part| !part.is_empty()).collect();
            let [element, shape, path] = parts[..] else { return Err("expected out:TYPE:COUNT:FILE".into()) };
            let element = Element::from_name(element).ok_or_else(|| format!("unknown type {element:?}"))?;
            Spec::Out { element, shape: shape.split(',').map(parse_number).collect::<Parsed<_>>()?, path: path.into() }
        }
        "lds" => Spec::Ready(Argument::Lds(parse_number(rest)?)),
        "bytes" => Spec::Ready(Argument::Value(parse_hex(rest).ok_or("expected pairs of hexadecimal digits")?)),
        _ => {
            let value = parse_value(Element::from_name(form).ok_or(FORMS)?, rest);
            Spec::Ready(Argument::Value(value.ok_or_else(|| format!("{rest:?} is not a value of type {form}"))?))
        }
    })
}

fn parse_value(Element { kind, size }: Element, text: &str) -> Option<Vec<u8>> {
    let range = 1i128.checked_shl(8 * size as u32)?;
    let bits = match (kind, size) {
        // Hexadecimal gives the bits, so that it can spell a negative number or one NaN among many.
        (Kind::Int | Kind::Uint | Kind::Float | Kind::Raw, _) if text.starts_with("0x") => {
            parse_integer(text).filter(|&n| n < range)?
        }
        (Kind::Uint, _) => parse_integer(text).filter(|n| (0..range).contains(n))?,
        (Kind::Int, _) => parse_integer(text).filter(|n| (-range / 2..range / 2).contains(n))?,
        (Kind::Float, 2) => half::f16::from_f64(text.parse().ok()?).to_bits().into(),
        (Kind::Raw, 2) => half::bf16::from_f64(text.parse().ok()?).to_bits().into(),
        (Kind::Float, 4) => text.parse::<f32>().ok()?.to_bits().into(),
        (Kind::Float, 8) => text.parse::<f64>().ok()?.to_bits().into(),
        (Kind::Bool, _) => text.parse::<bool>().ok()?.into(),
        _ => return None,
    };
    Some(bits.to_le_bytes()[..size].into())
}

fn parse_hex(text: &str) -> Option<Vec<u8>> {
    let digits: Vec<u32> = text.chars().map(|digit| digit.to_digit(16)).collect::<Option<_>>()?;
    let (pairs, []) = digits.as_chunks() else { return None };
    Some(pairs.iter().map(|[high, low]| (high << 4 | low) as u8).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_have_their_little_endian_bytes() {
        let cases: [(&str, &[u8]); 10] = [
            ("i8:-128", &[0x80]),
            ("i16:-0x10", &[0xf0, 0xff]),
            ("i32:0xffffffff", &[0xff; 4]),
            ("u64:18446744073709551615", &[0xff; 8]),
            ("f16:1.5", &[0x00, 0x3e]),
            ("bf16:-1.5", &[0xc0, 0xbf]),
            ("f32:-inf", &[0, 0, 0x80, 0xff]),
            ("f32:0x7fc00001", &[1, 0, 0xc0, 0x7f]),
            ("f64:2", &[0, 0, 0, 0, 0, 0, 0, 0x40]),
            ("bytes:0a0B", &[10, 11]),
        ];
        for (text, bytes) in cases {
            assert_eq!(parse_spec(text), Ok(Spec::Ready(Argument::Value(bytes.into()))), "{text}");
        }
    }

    #[test]
    fn values_that_do_not_fit_are_refused() {
        for text in ["i8:128", "u8:-1", "u8:0x100", "i32:1.5", "c128:1", "bytes:abc", "bytes:é", "in:", "out:f32:4"] {
            assert!(parse_spec(text).is_err(), "{text}");
        }
    }
}
