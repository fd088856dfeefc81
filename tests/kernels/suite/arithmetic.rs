//! Cases for arithmetic that one of the two machines must build from smaller steps. All are exact.

use super::case::Compare;
use super::{Case, Setup};

pub fn hash64(s: &mut Setup) -> Case {
    let (rows, length, seed) = (s.length(300), 10, s.u64());
    let words = s.many(rows * length, Setup::u64);
    let step = |hash: u64, word: &u64| {
        let rounds = [(30, 0xbf58_476d_1ce4_e5b9), (27, 0x94d0_49bb_1331_11eb), (31, 1)];
        let mixed = rounds.iter().fold(hash ^ word, |x, &(shift, factor)| (x ^ x >> shift).wrapping_mul(factor));
        hash.rotate_left(23).wrapping_add(mixed)
    };
    let hashes: Vec<_> = (0..rows).map(|row| words[row..].iter().step_by(rows).fold(seed, step)).collect();
    s.covering([rows]).input(&words).output(&hashes).sizes([rows, length]).value(seed)
}

pub fn horner_f64(s: &mut Setup) -> Case {
    let (n, degree) = (s.length(700), 13);
    let (coefficients, x) = (s.many(degree + 1, Setup::f64), s.many(n, |s| 2.0 * s.f32()));
    let evaluate = |&x: &f32| coefficients.iter().rfold(0.0f64, |sum, &next| sum.mul_add(x.into(), next));
    let y: Vec<_> = x.iter().map(evaluate).collect();
    s.covering([n]).input(&coefficients).sizes([degree]).input(&x).output(&y).sizes([n])
}

pub fn divide_f32(s: &mut Setup) -> Case {
    // A fraction of all ones is the divisor that asks the most of `rcp.approx`.
    const EDGES: [f32; 11] =
        [0.0, -0.0, 1.0, -3.0, 2f32.next_down(), 1e-45, 1e-39, f32::MIN_POSITIVE, f32::MAX, f32::INFINITY, f32::NAN];
    let n = s.length(2000);
    // Every pair of edges, then any bits, then the everyday values that most programs divide.
    let mut pairs: Vec<_> = EDGES.iter().flat_map(|&a| EDGES.map(|b| (a, b))).collect();
    pairs.extend(s.many(300, |s| (f32::from_bits(s.u32()), f32::from_bits(s.u32()))));
    pairs.extend(s.many(n - pairs.len(), |s| (100.0 * s.f32().abs(), s.f32())));
    let (quotients, roots): (Vec<_>, Vec<_>) = pairs.iter().map(|(a, b)| (a / b, a.sqrt())).unzip();
    let (a, b): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    let case = s.covering([n]).input(&a).input(&b).output(&quotients).compare(Compare::AnyNan);
    case.output(&roots).compare(Compare::AnyNan).sizes([n])
}

pub fn normalize_f64(s: &mut Setup) -> Case {
    let n = s.length(700);
    // The first vectors are so long or short that the square root and the division must scale them.
    let mut draw = |i| s.f64() * 2f64.powi(if i < 100 { s.int(-500..500) } else { 0 });
    let (x, y): (Vec<_>, Vec<_>) = (0..n).map(|i| (draw(i), draw(i))).unzip();
    let unit = |(&a, &b): (&f64, &f64)| {
        let length = a.mul_add(a, b * b).sqrt();
        (a / length, b / length)
    };
    let (unit_x, unit_y): (Vec<_>, Vec<_>) = x.iter().zip(&y).map(unit).unzip();
    s.covering([n]).inout(&x, &unit_x).inout(&y, &unit_y).sizes([n])
}

pub fn divide_int(s: &mut Setup) -> Case {
    let (n, modulus) = (s.length(500), s.u64() >> 21 | 1);
    let a = s.many(n, |s| s.u32() as i32 >> s.int(1..12));
    let b = s.many(n, |s| Some(s.u32() as i32 >> s.int(0..32)).filter(|&b| b != 0).unwrap_or(1));
    let quotients: Vec<_> = a.iter().zip(&b).map(|(a, b)| a / b + a % 7).collect();
    let unsigned = a.iter().zip(&b).map(|(&a, &b)| (a as u32, b as u32));
    let (divisors, residues): (Vec<_>, Vec<_>) =
        unsigned.map(|(x, y)| (gcd(x, y), u64::from(x) * u64::from(y) % modulus)).unzip();
    s.covering([n]).input(&a).input(&b).output(&quotients).output(&divisors).output(&residues).value(modulus).sizes([n])
}

fn gcd(x: u32, y: u32) -> u32 {
    if y == 0 { x } else { gcd(y, x % y) }
}
