//! Correctly rounded arithmetic in every format and rounding mode.
//!
//! Values travel as `f64`, which holds any narrower format exactly. A narrow result is computed there with an inexact
//! sum rounded to odd, after which one more rounding gives what a single rounding would.

use std::cmp::Ordering;

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round as SoftRound};

use super::bits::ones;
use crate::ptx::syntax::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Round {
    Nearest,
    NearestAway,
    Zero,
    Down,
    Up,
}

impl Round {
    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::NearestAway => value.round(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }

    /// Takes a result rounded to nearest, and how the exact result compares with it.
    fn redirect(self, nearest: f64, exact: Ordering) -> f64 {
        let zero = self == Self::Zero;
        match exact {
            Ordering::Less if self == Self::Down || (zero && nearest > 0.0) => nearest.next_down(),
            Ordering::Greater if self == Self::Up || (zero && nearest < 0.0) => nearest.next_up(),
            _ => nearest,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent: u32,
    fraction: u32,
}

pub const E4M3: Format = Format { exponent: 4, fraction: 3 };
pub const E5M2: Format = Format { exponent: 5, fraction: 2 };
pub const HALF: Format = Format { exponent: 5, fraction: 10 };
pub const BRAIN: Format = Format { exponent: 8, fraction: 7 };
pub const TENSOR: Format = Format { exponent: 8, fraction: 10 };
pub const SINGLE: Format = Format { exponent: 8, fraction: 23 };
pub const DOUBLE: Format = Format { exponent: 11, fraction: 52 };

/// 2 to a power within the normal range of `f64`.
fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

impl Format {
    /// The format of a float type's elements.
    pub fn of(ty: Type) -> Self {
        match ty {
            Type::E4m3x2 => E4M3,
            Type::E5m2x2 => E5M2,
            Type::F16 | Type::F16x2 => HALF,
            Type::Bf16 | Type::Bf16x2 => BRAIN,
            Type::Tf32 => TENSOR,
            Type::F64 => DOUBLE,
            _ => SINGLE,
        }
    }

    pub fn bits(self) -> u32 {
        1 + self.exponent + self.fraction
    }

    pub fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    /// The NaN that NVIDIA's arithmetic returns.
    pub fn nan(self) -> u64 {
        self.sign() - 1
    }

    /// The encoding after the largest finite one. E4M3 has no infinity, and this is its NaN.
    pub fn infinity(self) -> u64 {
        if self == E4M3 { self.nan() } else { ones(self.exponent.into()) << self.fraction }
    }

    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent - 1))
    }

    /// Replaces a subnormal by zero of its sign, if `enabled`.
    pub fn flush(self, bits: u64, enabled: bool) -> u64 {
        if enabled && (bits & self.nan()) >> self.fraction == 0 { bits & self.sign() } else { bits }
    }

    /// The value in the low bits of `bits`.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            DOUBLE => return f64::from_bits(bits),
            SINGLE => return f32::from_bits(bits as u32).into(),
            _ => {}
        }
        let magnitude = bits & self.nan();
        let value = match magnitude.cmp(&self.infinity()) {
            Ordering::Less => {
                let steps = (magnitude >> self.fraction).saturating_sub(1);
                let unit = power_of_two(self.least_exponent() + steps as i32 - self.fraction as i32);
                (magnitude - (steps << self.fraction)) as f64 * unit
            }
            Ordering::Equal if self != E4M3 => f64::INFINITY,
            _ => f64::NAN,
        };
        if bits & self.sign() != 0 { -value } else { value }
    }

    #[inline]
    pub fn encode(self, value: f64, round: Round) -> u64 {
        match self {
            DOUBLE if value.is_nan() => return value.to_bits() | 1 << 51,
            DOUBLE => return value.to_bits(),
            _ if value.is_nan() => return self.nan(),
            SINGLE if round == Round::Nearest => return (value as f32).to_bits().into(),
            _ => {}
        }
        let negative = value.is_sign_negative();
        let sign = if negative { self.sign() } else { 0 };
        if value.is_infinite() {
            return sign | self.infinity();
        }
        let exponent = ((value.to_bits() >> 52 & 0x7ff) as i32 - 1023).max(self.least_exponent());
        let units = round.to_integer(value * power_of_two(self.fraction as i32 - exponent)).abs() as u64;
        // A carry out of the fraction lands in the exponent, which is what it means.
        let magnitude = (((exponent - self.least_exponent()) as u64) << self.fraction) + units;
        let stays_finite = round == Round::Zero || round == if negative { Round::Up } else { Round::Down };
        sign | magnitude.min(self.infinity() - u64::from(stays_finite))
    }
}

/// `a + b`, with the last bit set if it is inexact.
#[inline(always)]
pub fn sum_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let part = sum - a;
    let error = (a - (sum - part)) + (b - part);
    // False for the NaN that an infinite sum leaves.
    let inexact = u64::from(error.abs() > 0.0);
    let overshot = (sum.to_bits() ^ error.to_bits()) >> 63 & inexact;
    f64::from_bits(sum.to_bits().wrapping_sub(overshot) | inexact)
}

/// Clamps to `[0, 1]`, as `.sat` does. NaN becomes +0.
pub fn saturate(value: f64) -> f64 {
    if value > 0.0 { value.min(1.0) } else { 0.0 }
}

/// Clamps below at +0, as `.relu` does. NaN stays.
pub fn rectify(value: f64) -> f64 {
    if value <= 0.0 { 0.0 } else { value }
}

/// `min` or `max`, for which -0 is below +0 and a NaN is passed over unless `propagate` is set.
pub fn extreme(a: f64, b: f64, wanted: Ordering, propagate: bool) -> f64 {
    match (a.is_nan(), b.is_nan()) {
        (false, false) if a.total_cmp(&b) == wanted => a,
        (true, _) | (_, true) if propagate => f64::NAN,
        (_, true) => a,
        _ => b,
    }
}

/// Operations whose results are ready for [`Format::encode`] with the same mode.
#[derive(Clone, Copy)]
pub struct Arithmetic {
    pub format: Format,
    pub round: Round,
}

impl Arithmetic {
    fn directed_double(self) -> Option<SoftRound> {
        match self.round {
            _ if self.format != DOUBLE => None,
            Round::Zero => Some(SoftRound::TowardZero),
            Round::Down => Some(SoftRound::TowardNegative),
            Round::Up => Some(SoftRound::TowardPositive),
            Round::Nearest | Round::NearestAway => None,
        }
    }

    pub fn add(self, a: f64, b: f64) -> f64 {
        self.fma(a, 1.0, b)
    }

    pub fn mul(self, a: f64, b: f64) -> f64 {
        self.directed_double().map_or(a * b, |round| hard(soft(a).mul_r(soft(b), round).value))
    }

    pub fn fma(self, a: f64, b: f64, c: f64) -> f64 {
        match self.directed_double() {
            Some(round) => hard(soft(a).mul_add_r(soft(b), soft(c), round).value),
            None if self.format == DOUBLE => a.mul_add(b, c),
            // An exact zero is -0 in this mode alone.
            None if self.round == Round::Down => -sum_to_odd(-(a * b), -c),
            None => sum_to_odd(a * b, c),
        }
    }

    /// A quotient or root of narrow values is never near enough to a boundary for the rounding to `f64` to matter.
    pub fn div(self, a: f64, b: f64) -> f64 {
        self.directed_double().map_or(a / b, |round| hard(soft(a).div_r(soft(b), round).value))
    }

    pub fn sqrt(self, a: f64) -> f64 {
        let root = a.sqrt();
        if self.directed_double().is_none() {
            return root;
        }
        // Scaling keeps the residual from underflowing.
        let scale = if a < 1.0 { power_of_two(200) } else { 1.0 };
        let residual = (root * scale).mul_add(-root * scale, a * scale * scale);
        self.round.redirect(root, residual.partial_cmp(&0.0).unwrap_or(Ordering::Equal))
    }

    pub fn integer(self, value: i128) -> f64 {
        let (high, low) = ((value >> 32) as i64 as f64 * power_of_two(32), f64::from(value as u32));
        if self.format != DOUBLE {
            return sum_to_odd(high, low);
        }
        self.round.redirect(high + low, value.cmp(&((high + low) as i128)))
    }
}

fn soft(value: f64) -> Double {
    Double::from_bits(value.to_bits().into())
}

fn hard(value: Double) -> f64 {
    f64::from_bits(value.to_bits() as u64)
}
