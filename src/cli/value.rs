//! The values of options: numbers, shapes and targets. Text in, values out.

pub type Parsed<T> = Result<T, String>;

pub fn parse_integer(text: &str) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let (radix, digits) = digits.strip_prefix("0x").map_or((10, digits), |digits| (16, digits));
    Some(sign * i128::from(u64::from_str_radix(digits, radix).ok()?))
}

/// Decimal, or hexadecimal after `0x`.
pub fn parse_number<T: TryFrom<i128>>(text: &str) -> Parsed<T> {
    parse_integer(text).and_then(|n| n.try_into().ok()).ok_or_else(|| format!("{text:?} is not a number in range"))
}

/// `X[,Y[,Z]]`.
pub fn parse_shape(text: &str) -> Parsed<[u32; 3]> {
    let sizes: Vec<u32> = text.split(',').map(parse_number).collect::<Parsed<_>>()?;
    if sizes.len() > 3 || sizes.contains(&0) {
        return Err("expected one to three sizes, none of them 0".into());
    }
    Ok(std::array::from_fn(|axis| sizes.get(axis).copied().unwrap_or(1)))
}

pub fn parse_align(text: &str) -> Parsed<u32> {
    Some(parse_number::<u32>(text)?).filter(|n| n.is_power_of_two()).ok_or("expected a power of two".into())
}

/// `gfx1010`, or a target id such as `gfx1010:xnack-`.
pub fn parse_arch(text: &str) -> Parsed<String> {
    Ok(rdna2ptx::container::processor(text).into())
}

/// `90` or `sm_90`.
pub fn parse_sm(text: &str) -> Parsed<u32> {
    parse_number(text.strip_prefix("sm_").unwrap_or(text))
}
