//! Runs the files of `tests/passes`. Each opens with comments, then `run:` and some passes, then a function. After a
//! line `gives:` comes the function that they must leave, or `the same`.

use super::*;
use crate::ir::{Function, Parameter};

fn apply(pass: &str, f: &mut Builder) {
    match pass {
        "masks" => _ = masks::run(f),
        "spills" => _ = spills::run(f),
        "simplify" => _ = simplify::run(f),
        "regions" => _ = regions::run(f),
        "demand" => _ = demand::run(f),
        "pairs" => _ = pairs::run(f),
        "dead" => _ = dead::run(f),
        "polling" => polling::run(f),
        "ordering" => {
            let (ranges, buffers, uniformity) = (&Ranges::new(f), &Buffers::new(f), &uniformity::mark(f));
            memory_order::run(f, Some(&Knowledge { ranges, buffers, uniformity }));
        }
        "pointers=2" => {
            let create_pointer = |offset| Parameter { offset, size: 8, align: 8, points_to: 1, is_pointer: true };
            f.frame.params = [0, 8].map(create_pointer).into();
        }
        "narrow" => _ = narrow::run(f),
        "bits" => bits::run(f),
        "addresses" => addresses::run(f, &Ranges::new(f), true),
        "uniformity" => _ = uniformity::mark(f),
        "warp_sync" => warp_sync::run(f, None),
        "sharing" => {
            let (ranges, buffers, uniformity) = (&Ranges::new(f), &Buffers::new(f), &uniformity::mark(f));
            warp_sync::run(f, Some(&Knowledge { ranges, buffers, uniformity }));
        }
        "block=64" => (f.frame.block, f.frame.max_threads) = (Some([64, 1, 1]), 64),
        "shuffles" => shuffles::run(f),

        "members" => members::run(f),
        _ => panic!("there is no pass `{pass}`"),
    }
}

#[test]
fn each_file_gives_its_result() {
    let files: Vec<_> = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/passes")).unwrap().collect();
    assert!(!files.is_empty());
    let mut wrong = Vec::new();
    for path in files.into_iter().map(|entry| entry.unwrap().path()) {
        let text = std::fs::read_to_string(&path).unwrap();
        let (passes, rest) = text.split_once("run: ").unwrap().1.split_once('\n').unwrap();
        let (before, after) = rest.split_once("gives:").unwrap();
        let mut f = Builder::new(Function::parse(before));
        f.verify().unwrap();
        for pass in passes.split(' ') {
            apply(pass, &mut f);
            assert_eq!(f.verify(), Ok(()), "{path:?} after {pass}");
        }
        let expected = Function::parse(if after.trim() == "the same" { before } else { after });
        let uniform = |text: &str| {
            text.lines()
                .filter(|line| line.ends_with(" uniform"))
                .map(|line| line.trim().to_owned())
                .collect::<Vec<_>>()
        };
        let actual = f.to_string();
        if actual.replace(" uniform", "") != expected.to_string() || uniform(&actual) != uniform(after) {
            wrong.push(format!("{path:?} gives:\n{actual}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn the_verifier_names_what_is_broken() {
    let cases = [
        ("block0:\n v0: b32 = add.s32 1:b32, 1:b64\n return", "takes [B32, B32], not [B32, B64]"),
        ("block0:\n v0: b32 = not.b32 v1\n v1: b32 = lane_id\n return", "does not dominate"),
        ("block0:\n branch true -> block1, block2\nblock1:\n jump -> block2\nblock2:\n return", "another predecessor"),
        ("block0:\n jump -> block1\nblock1:\n v0: b32 = phi 1:b32, 2:b32\n return", "phi takes"),
        ("block0:\n branch 1:b32 -> block1, block2\nblock1:\n return\nblock2:\n return", "mistyped"),
    ];
    for (text, message) in cases {
        let error = Function::parse(text).verify().unwrap_err();
        assert!(error.contains(message), "{error}");
    }
}
