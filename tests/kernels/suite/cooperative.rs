//! Cases in which threads work together, through shared memory, shuffles and atomics.

use super::case::Compare;
use super::{Case, Setup};

pub fn matmul(s: &mut Setup) -> Case {
    let [m, n, k] = [s.side(30), s.side(43), 70];
    let (a, b) = (s.many(m * k, Setup::short_f32), s.many(k * n, Setup::short_f32));
    let dot = |i: usize| (0..k).fold(0.0, |sum, j| sum + a[i / n * k + j] * b[j * n + i % n]);
    let c: Vec<f32> = (0..m * n).map(dot).collect();
    s.covering([n, m]).input(&a).input(&b).output(&c).sizes([m, n, k])
}

pub fn transpose(s: &mut Setup) -> Case {
    let (width, height) = (s.side(90), s.side(57));
    let matrix = s.many(width * height, Setup::u32);
    let turned: Vec<_> = (0..matrix.len()).map(|i| matrix[i % height * width + i / height]).collect();
    s.grid([width.div_ceil(32), height.div_ceil(32)]).input(&matrix).output(&turned).sizes([width, height])
}

pub fn reduce_shared(s: &mut Setup) -> Case {
    let n = s.length(5000);
    let (values, blocks) = (s.many(n, Setup::short_f32), n / 1600);
    let mut sums = vec![0.0; blocks];
    for (i, value) in values.iter().enumerate() {
        sums[i / s.threads() % blocks] += value;
    }
    s.grid([blocks]).input(&values).output(&sums).sizes([n])
}

pub fn reduce_shuffle(s: &mut Setup) -> Case {
    let n = s.length(3000);
    let values = s.many(n, |s| s.int(-30_000..30_000));
    let (sum, largest) = values.iter().fold((0, i32::MIN), |(sum, largest), &v| (sum + v, largest.max(v)));
    s.covering([n / 4]).input(&values).inout(&[0, i32::MIN], &[sum, largest]).sizes([n])
}

pub fn scan(s: &mut Setup) -> Case {
    let n = s.length(1200);
    let values = s.many(n, Setup::u32);
    let mut sums = values.clone();
    for i in (0..n).filter(|i| i % s.threads() != 0) {
        sums[i] = sums[i].wrapping_add(sums[i - 1]);
    }
    s.covering([n]).shared(8 * s.threads()).input(&values).output(&sums).sizes([n])
}

pub fn bitonic_sort(s: &mut Setup) -> Case {
    let runs = s.length(512) / 256;
    let keys = s.many(256 * runs, |s| s.u32() >> s.int(0..32));
    let mut sorted = keys.clone();
    sorted.chunks_mut(256).for_each(<[u32]>::sort_unstable);
    s.grid([runs]).inout(&keys, &sorted)
}

pub fn histogram(s: &mut Setup) -> Case {
    let n = s.length(4000);
    // Skewed, so that some bins are fought over and others stay empty.
    let data = s.many(n, |s| s.u8() & s.u8());
    let mut counts = [0u32; 256];
    data.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
    s.covering([n / 8]).input(&data).sizes([n]).inout(&[0; 256], &counts)
}

pub fn fir(s: &mut Setup) -> Case {
    const TAPS: [i32; 9] = [-3, 0, 19, 64, 96, 64, 19, 0, -3];
    let n = s.length(900);
    let samples = s.many(n, |s| s.u32() as i16);
    let filter = |i: usize| {
        let sum: i32 = TAPS.iter().zip(&samples[i..]).map(|(tap, &sample)| tap * i32::from(sample)).sum();
        (sum >> 8).clamp(-32_768, 32_767) as i16
    };
    let filtered: Vec<_> = (0..n).map(filter).collect();
    s.covering([n]).shared(2 * (s.threads() + TAPS.len() - 1)).input(&samples).output(&filtered).sizes([n])
}

pub fn nbody(s: &mut Setup) -> Case {
    let n = s.side(150);
    // The total mass does not grow with the number of bodies, and so neither does the rounding error.
    let bodies = s.many(n, |s| [s.f32(), s.f32(), s.f32(), (2.0 + s.f32()) / n as f32]);
    let acceleration = |own: &[f32; 4]| {
        let mut sum = [0.0; 4];
        for other in &bodies {
            let apart = [0, 1, 2].map(|axis| f64::from(other[axis]) - f64::from(own[axis]));
            let square = apart.iter().map(|d| d * d).sum::<f64>() + 0.25;
            let pull = f64::from(other[3]) / (square * square.sqrt());
            sum.iter_mut().zip(apart).for_each(|(sum, d)| *sum += d * pull);
        }
        sum.map(|part| part as f32)
    };
    let result: Vec<_> = bodies.iter().flat_map(acceleration).collect();
    let case = s.covering([n]).shared(16 * s.threads()).input(bodies.as_flattened()).aligned(16);
    case.output(&result).aligned(16).compare(Compare::Within(2e-7 * (n as f32).sqrt())).sizes([n])
}

pub fn softmax(s: &mut Setup) -> Case {
    let (rows, columns) = (s.side(15) * s.side(1).div_ceil(32), 200);
    let scores = s.many(rows * columns, |s| 8.0 * s.f32());
    let mut result = Vec::new();
    for row in scores.chunks(columns) {
        let powers = row.iter().map(|&score| f64::from(score).exp());
        let sum: f64 = powers.clone().sum();
        result.extend(powers.map(|power| (power / sum) as f32));
    }
    let case = s.grid([rows.div_ceil(s.block[1] as usize)]).input(&scores);
    case.output(&result).compare(Compare::Within(3e-7)).sizes([rows, columns])
}
