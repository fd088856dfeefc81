//! A table means the same however an editor or git saved it.

use std::fs;
use std::path::Path;

use rdna2ptx_isa_gen::Isa;

const BASE: &str = include_str!("base.ron");

/// Each way to save a table, in a directory of its own so that the file's name is the same.
fn saved(test: &str, table: &str) -> [Result<[String; 3], String>; 4] {
    let (lf, mark) = (table.replace("\r\n", "\n"), '\u{feff}');
    let crlf = lf.replace('\n', "\r\n");
    let styles =
        [("marked-lf", format!("{mark}{lf}")), ("marked-crlf", format!("{mark}{crlf}")), ("lf", lf), ("crlf", crlf)];
    styles.map(|(style, text)| {
        let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(test).join(style);
        let path = directory.join("table.ron");
        fs::create_dir_all(directory).unwrap();
        fs::write(&path, text).unwrap();
        let isa = Isa::load(&[path]).map_err(|report| report.to_string())?;
        Ok([isa.decoder(), isa.operations(), isa.semantics()])
    })
}

#[test]
fn the_code_is_the_same() {
    let [first, others @ ..] = saved("code", BASE).map(Result::unwrap);
    assert!(first[2].contains("s_add_u32"));
    for other in others {
        assert_eq!(other, first);
    }
}

#[test]
fn errors_point_at_the_same_place() {
    for (table, start) in [
        ("[Ptx(name: \"x\", types: \"u33\")]\n", "error: table.ron:1:25: unknown type `u33`"),
        ("[\nHelpers(code: \"\n  fn f() -> u32 { x }\"),\n]\n", "error: table.ron:3:19: unknown name `x`"),
    ] {
        for report in saved("errors", table).map(Result::unwrap_err) {
            assert!(report.starts_with(start), "{report}");
        }
    }
}
