//! The chart of the performance page, as SVG.

use std::fmt::Write;

const SERIES: [(&str, &str); 2] = [("Warp instructions issued", "#2f6fb5"), ("SASS instructions", "#e08a2e")];
/// Where the bars start, their length for a ratio of 1, and the height of a kernel's row.
const LEFT: f64 = 120.0;
const UNIT: f64 = 220.0;
const ROW: usize = 20;
const LONGEST: f64 = 2.0;

/// Takes each kernel's name and its ratio in each series.
pub fn draw(rows: &[(&str, [f64; 2])]) -> String {
    let (width, height) = (LEFT + LONGEST * UNIT + 60.0, ROW * (rows.len() + 3));
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" font-family=\"sans-serif\" \
         font-size=\"12\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n"
    );
    for (index, (name, colour)) in SERIES.into_iter().enumerate() {
        let _ = writeln!(svg, r#"<text x="{}" y="16" fill="{colour}">■ {name}</text>"#, LEFT + UNIT * index as f64);
    }
    for (row, (name, ratios)) in rows.iter().enumerate() {
        let top = ROW * (row + 1) + 8;
        let _ = writeln!(svg, r#"<text x="{}" y="{}" text-anchor="end">{name}</text>"#, LEFT - 6.0, top + 12);
        for (index, (ratio, (_, colour))) in ratios.iter().zip(SERIES).enumerate() {
            let (y, length) = (top + 8 * index, UNIT * ratio.min(LONGEST));
            let _ = writeln!(svg, r#"<rect x="{LEFT}" y="{y}" width="{length:.0}" height="8" fill="{colour}"/>"#);
            let (x, y) = (LEFT + length + 4.0, y + 8);
            let _ = writeln!(svg, r#"<text x="{x:.0}" y="{y}" font-size="9">{ratio:.2}</text>"#);
        }
    }
    let (x, bottom) = (LEFT + UNIT, height - ROW);
    let _ = writeln!(svg, r#"<path d="M{x} 24V{bottom}" stroke="black" stroke-dasharray="3"/>"#);
    let _ = writeln!(svg, r#"<text x="{x}" y="{}" text-anchor="middle">nvcc</text>"#, bottom + 12);
    svg + "</svg>\n"
}
