//! Holds docs/coverage.md to the tables. `BLESS=1 cargo test --test coverage` writes it anew.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{env, fs};

use rdna2ptx::Arch;
use rdna2ptx::rdna::Opcode;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The generated part runs from here to the end of the page.
const MARK: &str = "<!-- From here on, `BLESS=1 cargo test --test coverage` writes this page from the tables. -->\n";

fn line<T: AsRef<str>>(cells: impl IntoIterator<Item = T>) -> String {
    cells.into_iter().fold("|".to_owned(), |line, cell| format!("{line} {} |", cell.as_ref())) + "\n"
}

fn table(header: &[&str], lines: impl Iterator<Item = String>) -> String {
    format!("{}{}|\n{}", line(header), "|---".repeat(header.len()), lines.collect::<String>())
}

fn tally(opcodes: impl Iterator<Item = Opcode>) -> String {
    let (translated, refused): (Vec<_>, Vec<_>) = opcodes.partition(|opcode| opcode.refusal().is_none());
    format!("{} of {}", translated.len(), translated.len() + refused.len())
}

fn families() -> String {
    let generations: BTreeSet<_> = Arch::all().map(Arch::generation).collect();
    let formats: BTreeSet<_> = Opcode::all().flat_map(Opcode::encodings).map(|encoded| encoded.format).collect();
    let lines = formats.into_iter().map(Some).chain([None]).map(|format| {
        let counts = generations.iter().map(|&generation| {
            tally(Opcode::all().filter(|opcode| {
                opcode.encodings().any(|e| e.generation == generation && format.is_none_or(|format| e.format == format))
            }))
        });
        line([format.unwrap_or("All").to_owned()].into_iter().chain(counts))
    });
    table(&["Format"].into_iter().chain(generations.iter().copied()).collect::<Vec<_>>(), lines)
}

fn targets() -> String {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    for arch in Arch::all() {
        let count = tally(Opcode::all().filter(|opcode| opcode.on(arch).is_some()));
        alike.entry((arch.generation(), count)).or_default().push(arch.name());
    }
    let lines = alike.iter().map(|((generation, count), names)| line([&names.join(", ")[..], generation, count]));
    table(&["Targets", "Generation", "Opcodes"], lines)
}

fn refusals() -> String {
    let mut refused = BTreeMap::<_, BTreeSet<_>>::new();
    for (opcode, reason) in Opcode::all().filter_map(|opcode| Some((opcode, opcode.refusal()?))) {
        refused.entry(reason).or_default().extend(opcode.encodings().map(|encoded| format!("`{}`", encoded.mnemonic)));
    }
    let lines = refused.into_iter().map(|(reason, names)| line([reason, &Vec::from_iter(names).join(", ")]));
    table(&["Reason", "Opcodes"], lines)
}

fn tables(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| tables(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().filter(|&extension| extension == "ron").map(|_| path.to_owned())),
    }
}

/// Each `refuse("...")` in a template, with its file.
fn refused_uses() -> String {
    let mut lines = BTreeSet::new();
    for path in tables(&Path::new(ROOT).join("isa")) {
        let file = path.strip_prefix(ROOT).unwrap().to_string_lossy().replace('\\', "/");
        for rest in fs::read_to_string(&path).unwrap().split("refuse(\"").skip(1) {
            lines.insert(line([&file, rest.split_once('"').unwrap().0]));
        }
    }
    table(&["Table", "Reason"], lines.into_iter())
}

#[test]
fn the_page_says_what_the_tables_do() {
    let path = Path::new(ROOT).join("docs/coverage.md");
    let page = fs::read_to_string(&path).unwrap();
    let (preface, _) = page.split_once(MARK).expect("the page has lost its mark");
    let sections = [
        ("Opcodes that translate, by format", families()),
        ("Opcodes that translate, by target", targets()),
        ("Refused opcodes", refusals()),
        ("Refused uses of other opcodes", refused_uses()),
    ];
    let fresh =
        format!("{preface}{MARK}{}", sections.map(|(title, table)| format!("\n## {title}\n\n{table}")).concat());
    if env::var_os("BLESS").is_some() {
        fs::write(&path, &fresh).unwrap();
    }
    assert!(fs::read_to_string(&path).unwrap() == fresh, "stale: run `BLESS=1 cargo test --test coverage`");
}
