//! The `.approx` instructions: takes an input and gives some result that the manual's error bound allows.
//!
//! With no seed that is the correctly rounded one. With a seed it is a pure function of the seed and the input, and is
//! often at the very edge of the bound.

use std::f64::consts::PI;

use super::float::{BRAIN, DOUBLE, Format, HALF, Round, SINGLE};
use crate::device::cpu::noise::mix;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Function {
    Rcp,
    Sqrt,
    Rsqrt,
    Sin,
    Cos,
    Lg2,
    Ex2,
    Tanh,
    /// `div.approx`
    Div,
    /// `div.full`
    DivFull,
}

/// How far a result may be from the exact one.
enum Bound {
    Ulps(u64),
    /// Units in the last place, from the correctly rounded result.
    UlpsFromRounded(u64),
    /// As a power of two.
    Relative(f64),
    Absolute(f64),
}

#[derive(Clone, Copy)]
pub struct Approximation {
    pub function: Function,
    pub format: Format,
    pub seed: Option<u64>,
}

impl Approximation {
    fn exact(self, a: f64, b: f64) -> f64 {
        match self.function {
            Function::Rcp => a.recip(),
            Function::Sqrt => a.sqrt(),
            Function::Rsqrt => a.sqrt().recip(),
            Function::Sin => a.sin(),
            Function::Cos => a.cos(),
            Function::Lg2 => a.log2(),
            Function::Ex2 => a.exp2(),
            Function::Tanh => a.tanh(),
            // The reciprocal of so large a divisor is flushed before it multiplies.
            Function::Div if b.abs() > 2f64.powi(126) => a * 0f64.copysign(b),
            Function::Div | Function::DivFull => a / b,
        }
    }

    fn bound(self, a: f64) -> Bound {
        match (self.function, self.format) {
            (Function::Rcp, _) | (Function::Rsqrt, DOUBLE) => Bound::Ulps(1),
            (Function::Div | Function::DivFull, _) => Bound::Ulps(2),
            (Function::Sqrt, _) => Bound::Relative(-23.0),
            (Function::Rsqrt, _) => Bound::Relative(-22.9),
            (Function::Sin | Function::Cos, _) => Bound::Absolute(match a.abs() / PI {
                ..=2.0 => -20.5,
                ..=100.0 => -14.7,
                // Nothing is promised here.
                _ => -6.0,
            }),
            (Function::Lg2, _) if a > 0.5 && a < 2.0 => Bound::Absolute(-22.0),
            (Function::Lg2, _) => Bound::Relative(-22.0),
            (Function::Ex2, HALF) => Bound::Relative(-9.9),
            (Function::Ex2, BRAIN) => Bound::Relative(-7.0),
            (Function::Ex2, _) => Bound::UlpsFromRounded(2),
            (Function::Tanh, HALF) => Bound::Absolute(-10.987),
            (Function::Tanh, BRAIN) => Bound::Absolute(-8.0),
            (Function::Tanh, _) => Bound::Relative(-11.0),
        }
    }

    /// -1, 0 or 1: the side to which this input's result strays.
    fn side(self, a: f64, b: f64) -> i32 {
        self.seed
            .map_or(0, |seed| (mix(mix(seed ^ (self.function as u64) << 56, a.to_bits()), b.to_bits()) % 3) as i32 - 1)
    }

    /// `b` is the divisor, and 0 for the other functions.
    pub fn apply(self, a: f64, b: f64) -> f64 {
        let Self { format, function, .. } = self;
        let exact = self.exact(a, b);
        let rounded = |value, round| format.decode(format.encode(value, round));
        let (nearest, side) = (rounded(exact, Round::Nearest), self.side(a, b));
        let tiny = function == Function::Tanh && a.abs() < f32::MIN_POSITIVE.into();
        let special = !a.is_normal() || !nearest.is_finite() || (nearest == 0.0 && function != Function::Lg2);
        // The manual does not promise this, but NVIDIA's maths library scales by such powers and needs them exact.
        let whole_power = function == Function::Ex2 && a.fract() == 0.0;
        if side == 0 || special || tiny || whole_power {
            return nearest;
        }
        // Each edge is rounded back toward the exact value, so that it stays inside the bound.
        let inward = if side > 0 { Round::Down } else { Round::Up };
        let stepped = |from, count: u64| {
            let (bits, outward) = (format.encode(exact, from), (side > 0) == (exact > 0.0));
            let magnitude = (bits & format.nan()).saturating_add_signed(if outward { 1 } else { -1 } * count as i64);
            format.decode(bits & format.sign() | magnitude.min(format.infinity() - 1))
        };
        let edge = match self.bound(a) {
            Bound::Ulps(count) => stepped(inward, count),
            Bound::UlpsFromRounded(count) => stepped(Round::Nearest, count),
            Bound::Relative(power) => rounded(exact + f64::from(side) * exact.abs() * power.exp2(), inward),
            Bound::Absolute(power) => rounded(exact + f64::from(side) * power.exp2(), inward),
        };
        // Among subnormals a bound can be finer than the format, which leaves no value on that side.
        let crossed = (edge - exact) * f64::from(side) < 0.0;
        // Nor does the manual promise this, but ptxas makes its exact `rcp.rn` of this result and one such step.
        // Division in lockstep counts on that, and `tests/outside/sass.py` checks it for every target.
        let refined = |r: f32| r.mul_add((-a as f32).mul_add(r, 1.0), r);
        let beyond_repair = (function, format) == (Function::Rcp, SINGLE) && refined(edge as f32) != nearest as f32;
        if crossed || beyond_repair { nearest } else { edge }
    }

    /// `rcp.approx.ftz.f64` and `rsqrt.approx.ftz.f64`, which read and write only the high word.
    pub fn apply_to_high_word(self, bits: u64) -> u64 {
        const WORD: u64 = 1 << 32;
        let a = f64::from_bits(DOUBLE.flush(bits, true) & !(WORD - 1));
        let exact = self.exact(a, 0.0);
        if exact.is_nan() {
            return 0x7fff_ffff_0000_0000;
        }
        // The manual gives no bound, so either neighbour of the exact value may come.
        let bias = [0, WORD / 2, WORD - 1][(self.side(a, 0.0) + 1) as usize];
        DOUBLE.flush((exact.to_bits() + bias) & !(WORD - 1), true)
    }
}
