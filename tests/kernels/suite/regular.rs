//! Cases in which each thread works alone on a regular piece of the data.

use rdna2ptx::device::Argument;

use super::case::Element;
use super::{Case, Setup};

pub fn saxpy(s: &mut Setup) -> Case {
    let (n, a) = (s.length(1000), 2.5f32);
    let (x, y) = (s.many(n, Setup::short_f32), s.many(n, Setup::short_f32));
    let result: Vec<_> = x.iter().zip(&y).map(|(x, y)| a * x + y).collect();
    s.covering([n]).sizes([n]).value(a).input(&x).inout(&y, &result)
}

pub fn copy4(s: &mut Setup) -> Case {
    let n = s.length(1500);
    // Any bits at all: a copy must not touch NaNs or denormals.
    let data = s.many(4 * n, Setup::u32);
    s.covering([n / 4]).input(&data).aligned(16).output(&data).aligned(16).value(n as u64)
}

pub fn stencil(s: &mut Setup) -> Case {
    let (width, height, rate) = (s.side(61), s.side(30), 0.2f32);
    let heat = s.many(width * height, Setup::f32);
    let at = |x: usize, y: usize| heat[y.min(height - 1) * width + x.min(width - 1)];
    let step = |i: usize| {
        let (x, y) = (i % width, i / width);
        let around = at(x.saturating_sub(1), y) + at(x + 1, y) + at(x, y.saturating_sub(1)) + at(x, y + 1);
        rate.mul_add((-4.0f32).mul_add(heat[i], around), heat[i])
    };
    let next: Vec<_> = (0..heat.len()).map(step).collect();
    s.covering([width, height]).input(&heat).output(&next).sizes([width, height]).value(rate)
}

pub fn laplace3d(s: &mut Setup) -> Case {
    let [nx, ny, nz] = [s.side(22), s.side(15), 7];
    let volume = s.many(nx * ny * nz, |s| s.int(-100_000..100_000));
    let mut result = vec![i32::UNWRITTEN; volume.len()];
    for z in 1..nz - 1 {
        for i in inside(nx, ny).map(|i| z * nx * ny + i) {
            result[i] = [1, nx, nx * ny].iter().map(|step| volume[i - step] + volume[i + step] - 2 * volume[i]).sum();
        }
    }
    s.covering([nx, ny, nz]).input(&volume).output(&result).sizes([nx, ny, nz])
}

pub fn sobel(s: &mut Setup) -> Case {
    let (width, height) = (s.side(59), s.side(23));
    // Mostly dim, so that not every edge saturates.
    let image = s.many(width * height, |s| s.u8() >> s.int(0..6));
    let (mut slopes, mut edges) = (vec![i16::UNWRITTEN; image.len()], vec![u8::UNWRITTEN; image.len()]);
    for i in inside(width, height) {
        let smooth =
            |at: usize, step| i16::from(image[at - step]) + 2 * i16::from(image[at]) + i16::from(image[at + step]);
        let (dx, dy) = (smooth(i + 1, width) - smooth(i - 1, width), smooth(i + width, 1) - smooth(i - width, 1));
        (slopes[i], edges[i]) = (dx, (dx.abs() + dy.abs()).min(255) as u8);
    }
    s.covering([width, height]).input(&image).output(&slopes).output(&edges).sizes([width, height])
}

pub fn blend(s: &mut Setup) -> Case {
    let n = s.length(1000);
    let (layer, image) = (s.many(4 * n, Setup::u8), s.many(4 * n, Setup::u8));
    let channel = |i: usize| {
        let [over, under, alpha] = [layer[i], image[i], layer[i | 3]].map(u32::from);
        (if i % 4 == 3 { over.max(under) } else { (over * alpha + under * (255 - alpha) + 127) / 255 }) as u8
    };
    let result: Vec<_> = (0..4 * n).map(channel).collect();
    s.covering([n]).input(&layer).aligned(4).inout(&image, &result).aligned(4).sizes([n])
}

pub fn particles(s: &mut Setup) -> Case {
    let (n, gravity, dt, steps) = (s.length(500), [0.1f32, -9.81, 0.3], 0.05f32, 11u8);
    let before = s.many(6 * n, Setup::f32);
    let mut after = before.clone();
    for particle in after.chunks_mut(6) {
        let (position, velocity) = particle.split_at_mut(3);
        for _ in 0..steps {
            for axis in 0..3 {
                velocity[axis] = gravity[axis].mul_add(dt, velocity[axis]);
                position[axis] = velocity[axis].mul_add(dt, position[axis]);
            }
            if position[1] < 0.0 {
                (position[1], velocity[1]) = (-position[1], velocity[1] * -0.75);
            }
        }
    }
    // `steps`, `bounce`, and padding that the kernel must not read as part of either.
    let tail = vec![steps, 0, 1, 0xfe, 0xfe, 0xfe, 0xfe, 0xfe];
    let settings = [f32::to_bytes(&gravity), f32::to_bytes(&[dt]), u64::to_bytes(&[n as u64]), tail].concat();
    s.covering([n]).value(Argument::Value(settings)).inout(&before, &after)
}

/// The indices of a plane that are not on its border.
fn inside(width: usize, height: usize) -> impl Iterator<Item = usize> {
    (1..height - 1).flat_map(move |y| y * width + 1..(y + 1) * width - 1)
}
