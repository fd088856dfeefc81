//! Cases in which the data decides where threads go and what they touch.

use super::case::{Compare, Element};
use super::{Case, Setup};

pub fn compact(s: &mut Setup) -> Case {
    let (n, threshold) = (s.length(1000), 300);
    let values = s.many(n, |s| s.int(-1000..1000));
    let kept: Vec<_> = values.iter().copied().filter(|&value| value > threshold).collect();
    let case = s.covering([n]).input(&values).sizes([n]).value(threshold);
    case.output(&kept).compare(Compare::Unordered).inout(&[0], &[kept.len() as u32])
}

pub fn hash_set(s: &mut Setup) -> Case {
    let n = s.length(700);
    let pool = s.many(n, |s| s.u32() | 1);
    let keys = s.many(n, |s| pool[s.u32() as usize % n]);
    let mut table = keys.clone();
    table.sort_unstable();
    table.dedup();
    let (distinct, slots) = (table.len() as u32, n.next_power_of_two());
    table.resize(slots, 0);
    let case = s.covering([n]).input(&keys).sizes([n]).inout(&vec![0; slots], &table).compare(Compare::Unordered);
    case.sizes([slots - 1]).inout(&[0], &[distinct])
}

pub fn spmv(s: &mut Setup) -> Case {
    let rows = s.length(400);
    let x = s.many(rows, Setup::short_f32);
    let (mut starts, mut columns, mut values, mut y) = (vec![0], Vec::new(), Vec::new(), vec![0.0; rows]);
    for sum in &mut y {
        // Mostly short rows, some empty and a few long.
        for _ in 0..s.int(0..40) >> s.int(0..4) {
            let (column, value) = (s.int(0..rows as i32), s.short_f32());
            *sum += value * x[column as usize];
            columns.push(column);
            values.push(value);
        }
        starts.push(columns.len() as i32);
    }
    s.covering([rows]).sizes([rows]).input(&starts).input(&columns).input(&values).input(&x).output(&y)
}

pub fn mandelbrot(s: &mut Setup) -> Case {
    let (width, height, limit) = (s.side(45), s.side(31), 64);
    let step = 2.0 / height as f32;
    let escape = |i: usize| {
        let (cx, cy) = (((i % width) as f32).mul_add(step, -2.0), ((i / width) as f32).mul_add(step, -1.0));
        let next = |&(x, y): &(f32, f32)| Some((x.mul_add(x, (-y).mul_add(y, cx)), (2.0 * x).mul_add(y, cy)));
        let orbit = std::iter::successors(Some((0.0, 0.0)), next);
        orbit.take(limit).take_while(|&(x, y)| x.mul_add(x, y * y) <= 4.0).count() as i32
    };
    let times: Vec<_> = (0..width * height).map(escape).collect();
    s.covering([width, height]).output(&times).sizes([width, height]).value(step).sizes([limit])
}

pub fn binary_search(s: &mut Setup) -> Case {
    let n = s.length(700);
    let mut sorted = s.many(1000, |s| s.int(-900..900));
    sorted.sort_unstable();
    sorted.dedup();
    let queries = s.many(n, |s| s.int(-1000..1000));
    let found: Vec<_> = queries.iter().map(|query| sorted.binary_search(query).map_or(-1, |at| at as i32)).collect();
    s.covering([n]).input(&sorted).sizes([sorted.len()]).input(&queries).output(&found).sizes([n])
}

pub fn median(s: &mut Setup) -> Case {
    let (n, width) = (s.length(250), 15);
    let values = s.many(n, |s| s.int(-500..500));
    let mut medians = vec![i32::UNWRITTEN; n];
    for (median, window) in medians.iter_mut().zip(values.windows(width)) {
        *median = *window.to_vec().select_nth_unstable(width / 2).1;
    }
    s.covering([n]).input(&values).output(&medians).sizes([n, width])
}

pub fn tables(s: &mut Setup) -> Case {
    const SEQUENCES: [[i32; 4]; 3] = [[0, 1, 4, 9], [2, 3, 5, 7], [11, 13, 17, 19]];
    let n = s.length(500);
    let codes = s.many(n, Setup::u32);
    let look_up = |&code: &u32| SEQUENCES[code as usize % 3][code as usize >> 8 & 3] * (-10i32).pow(code >> 16 & 3);
    s.covering([n]).input(&codes).output(&codes.iter().map(look_up).collect::<Vec<_>>()).sizes([n])
}
