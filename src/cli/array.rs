//! NumPy `.npy` files as device buffers: a file or a type and shape in; little-endian bytes, a file and a preview out.

use std::io;

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Bool,
    Int,
    Uint,
    Float,
    Complex,
    /// NumPy's `V`. It has no bfloat16, so `ml_dtypes` saves that type as two raw bytes.
    Raw,
}

/// A numeric type, `size` bytes long.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    pub kind: Kind,
    pub size: usize,
}

impl Element {
    /// `i8` to `i64`, `u8` to `u64`, `f16` to `f64`, `bf16`, `c64`, `c128` or `bool`.
    pub fn from_name(name: &str) -> Option<Self> {
        let (kind, bits) = match name.split_at_checked(1)? {
            ("b", "ool") => (Kind::Bool, "8"),
            ("b", "f16") => (Kind::Raw, "16"),
            ("i", bits @ ("8" | "16" | "32" | "64")) => (Kind::Int, bits),
            ("u", bits @ ("8" | "16" | "32" | "64")) => (Kind::Uint, bits),
            ("f", bits @ ("16" | "32" | "64")) => (Kind::Float, bits),
            ("c", bits @ ("64" | "128")) => (Kind::Complex, bits),
            _ => return None,
        };
        Some(Self { kind, size: bits.parse::<usize>().ok()? / 8 })
    }

    fn dtype(self) -> io::Result<DType> {
        let letter = match self.kind {
            Kind::Bool => 'b',
            Kind::Int => 'i',
            Kind::Uint => 'u',
            Kind::Float => 'f',
            Kind::Complex => 'c',
            Kind::Raw => 'V',
        };
        let order = if self.size == 1 || self.kind == Kind::Raw { '|' } else { '<' };
        format!("{order}{letter}{}", self.size).parse().map(DType::Plain).map_err(io::Error::other)
    }

    fn show(self, bytes: &[u8]) -> String {
        let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
        match (self.kind, self.size) {
            (Kind::Bool, _) => (bits != 0).to_string(),
            (Kind::Uint, _) => bits.to_string(),
            (Kind::Int, size @ ..=8) => ((bits as i128) << (128 - 8 * size) >> (128 - 8 * size)).to_string(),
            (Kind::Float, 2) => format!("{:?}", half::f16::from_bits(bits as u16)),
            (Kind::Raw, 2) => format!("{:?}", half::bf16::from_bits(bits as u16)),
            (Kind::Float, 4) => format!("{:?}", f32::from_bits(bits as u32)),
            (Kind::Float, 8) => format!("{:?}", f64::from_bits(bits as u64)),
            (Kind::Complex, size) => {
                let (part, (real, imaginary)) = (Self { kind: Kind::Float, size: size / 2 }, bytes.split_at(size / 2));
                format!("({}, {})", part.show(real), part.show(imaginary))
            }
            _ => format!("{bits:#x}"),
        }
    }
}

pub struct Array {
    /// Kept as it was read, so that a file written back has its own type, shape and order.
    header: Vec<u8>,
    element: Element,
    big_endian: bool,
    /// The shape, if the file has the first axis change fastest.
    fortran: Option<Vec<usize>>,
    /// The values, little-endian and with the last axis changing fastest.
    pub data: Vec<u8>,
}

impl Array {
    pub fn parse(file: &[u8]) -> io::Result<Self> {
        check_header(file)?;
        let mut data = file;
        let header =
            NpyHeader::from_reader(&mut data).map_err(|e| io::Error::other(format!("not a .npy file: {e}")))?;
        let dtype = header.dtype();
        let not_numeric = || io::Error::other(format!("the type {} is not numeric", dtype.descr()));
        let DType::Plain(plain) = &dtype else { return Err(not_numeric()) };
        let kind = match plain.type_char() {
            TypeChar::Bool => Kind::Bool,
            TypeChar::Int => Kind::Int,
            TypeChar::Uint => Kind::Uint,
            TypeChar::Float => Kind::Float,
            TypeChar::Complex => Kind::Complex,
            TypeChar::RawData if plain.num_bytes() <= Some(size_of::<u128>()) => Kind::Raw,
            _ => return Err(not_numeric()),
        };
        let element = Element { kind, size: plain.num_bytes().filter(|&size| size > 0).ok_or_else(not_numeric)? };
        if byte_size(element, header.shape()) != Some(data.len()) {
            let (shape, held) = (header.shape(), data.len());
            return Err(io::Error::other(format!("its {held} bytes of data do not match its shape {shape:?}")));
        }
        let big_endian = plain.endianness() == Endianness::Big && kind != Kind::Raw;
        let fortran = (header.order() == Order::Fortran).then(|| header.shape().iter().map(|&n| n as usize).collect());
        let header = file[..file.len() - data.len()].into();
        let mut array = Self { header, element, big_endian, fortran, data: Vec::new() };
        array.data = array.converted(&[], data, array.fortran.iter().flatten().copied())?;
        Ok(array)
    }

    pub fn zeroed(element: Element, shape: &[u64]) -> io::Result<Self> {
        let too_large = || io::Error::other(format!("there is not enough memory for the shape {shape:?}"));
        let size = byte_size(element, shape).ok_or_else(too_large)?;
        let mut data = Vec::new();
        data.try_reserve_exact(size).map_err(|_| too_large())?;
        data.resize(size, 0);
        let mut header = Vec::new();
        WriteOptions::new_header_only().dtype(element.dtype()?).shape(shape).writer(&mut header).write_header_only()?;
        Ok(Self { header, element, big_endian: false, fortran: None, data })
    }

    pub fn to_file(&self) -> io::Result<Vec<u8>> {
        self.converted(&self.header, &self.data, self.fortran.iter().flatten().rev().copied())
    }

    /// The first values: `[1.0, 2.0, ...] (100 values)`.
    pub fn preview(&self) -> String {
        const SHOWN: usize = 8;
        let values = self.data.chunks_exact(self.element.size);
        let count = values.len();
        let shown: Vec<_> = values.take(SHOWN).map(|bytes| self.element.show(bytes)).collect();
        let rest = if count > SHOWN { format!(", ...] ({count} values)") } else { "]".into() };
        format!("[{}{rest}", shown.join(", "))
    }

    /// Converts between the file's layout and the device's, in either direction. If those differ in the order of their
    /// axes, `extents` are the ones of `from`, fastest first. The result starts with `header`.
    fn converted(&self, header: &[u8], from: &[u8], extents: impl Iterator<Item = usize>) -> io::Result<Vec<u8>> {
        let mut whole = Vec::new();
        whole.try_reserve_exact(header.len() + from.len())?;
        [header, from].into_iter().for_each(|part| whole.extend_from_slice(part));
        let (data, size) = (&mut whole[header.len()..], self.element.size);
        let extents: Vec<_> = extents.filter(|&extent| extent != 1).collect();
        for (index, value) in from.chunks_exact(size).enumerate().filter(|_| extents.len() > 1) {
            let (_, place) = extents.iter().fold((index, 0), |(rest, place), n| (rest / n, place * n + rest % n));
            data[place * size..][..size].copy_from_slice(value);
        }
        if self.big_endian {
            let parts = if self.element.kind == Kind::Complex { 2 } else { 1 };
            data.chunks_exact_mut(self.element.size.div_ceil(parts)).for_each(<[u8]>::reverse);
        }
        Ok(whole)
    }
}

/// The header is a Python literal, whose parser trusts its length and takes exponential time over nested brackets.
fn check_header(file: &[u8]) -> io::Result<()> {
    const LONGEST: usize = 1 << 16;
    let header = match file.strip_prefix(b"\x93NUMPY") {
        Some([1, _, a, b, rest @ ..]) => rest.get(..u16::from_le_bytes([*a, *b]).into()),
        Some([_, _, a, b, c, d, rest @ ..]) => rest.get(..u32::from_le_bytes([*a, *b, *c, *d]) as usize),
        _ if file.starts_with(b"PK") => return Err(io::Error::other("this is a .npz archive; unzip its arrays")),
        _ => return Err(io::Error::other("not a .npy file; numpy.save writes one")),
    };
    let header = header.filter(|header| header.len() <= LONGEST);
    let header = header.ok_or_else(|| io::Error::other("its header is truncated or too long"))?;
    if header.iter().filter(|byte| b"([{".contains(byte)).count() > 3 {
        return Err(io::Error::other("its type has fields, and is not numeric"));
    }
    // The parser multiplies the extents without a check, and would take sums and other bases for them.
    let words = header.split(|byte| !byte.is_ascii_alphanumeric() && !b"_+-".contains(byte));
    let numbers = words.filter(|word| word.first().is_some_and(|first| !first.is_ascii_alphabetic()));
    let mut extents =
        numbers.map(|word| str::from_utf8(word).ok().filter(|word| !word.starts_with('+'))?.parse::<u64>().ok());
    match extents.try_fold(1u64, |count, extent| count.checked_mul(extent?.max(1))) {
        Some(_) => Ok(()),
        None => Err(io::Error::other("its shape is too large, or is not written in plain numbers")),
    }
}

fn byte_size(element: Element, shape: &[u64]) -> Option<usize> {
    shape.iter().try_fold(element.size, |size, &extent| size.checked_mul(extent.try_into().ok()?))
}
