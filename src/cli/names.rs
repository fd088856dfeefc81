//! Kernel names: demangling them, and finding the one that `--kernel` means.

use std::cmp::Reverse;
use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

use super::{Result, Stop};

/// A symbol's parts may refer to each other, and so double in length with every few bytes.
const LONGEST_DEMANGLED: usize = 1 << 16;

struct Bounded(String);

impl fmt::Write for Bounded {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.push_str(text);
        if self.0.len() > LONGEST_DEMANGLED { Err(fmt::Error) } else { Ok(()) }
    }
}

pub fn demangle(name: &str) -> String {
    demangle_with(name, DemangleOptions::new())
}

fn demangle_with(name: &str, options: DemangleOptions) -> String {
    // Without the prefix, a kernel called `f` would come out as `float`.
    let symbol = name.starts_with("_Z").then(|| Symbol::new(name).ok()).flatten();
    let mut text = Bounded(String::new());
    match symbol.map(|symbol| symbol.structured_demangle(&mut text, &options)) {
        Some(Ok(())) => text.0,
        _ => name.into(),
    }
}

/// Picks the kernel of this symbol or this demangled name, whole or in part; or else the only kernel.
pub fn select<'a>(mut names: Vec<&'a str>, wanted: Option<&str>) -> Result<&'a str> {
    names.sort_unstable();
    names.dedup();
    let Some(wanted) = wanted else {
        return match names[..] {
            [] => Err(Stop::Failed("the file has no kernels".into())),
            [only] => Ok(only),
            _ => Err(Stop::Usage(format!("choose a kernel with --kernel: {}", summary(&names)))),
        };
    };
    if let Ok(exact) = names.binary_search(&wanted) {
        return Ok(names[exact]);
    }
    // Demanglers differ in their spaces.
    let squeezed = |text: &str| text.replace(' ', "");
    let spellings: Vec<_> = names.iter().map(|name| spellings(name)).collect();
    let means = |index: &usize| spellings[*index].iter().any(|spelling| squeezed(spelling) == squeezed(wanted));
    let found: Vec<_> = (0..names.len()).filter(means).map(|index| names[index]).collect();
    match found[..] {
        [] => {
            let guess = nearest(spellings.iter().flatten(), wanted).map(|name| format!(" (did you mean {name:?}?)"));
            let guess = guess.unwrap_or_default();
            Err(Stop::Failed(format!("there is no kernel {wanted:?}{guess}; the file has {}", summary(&names))))
        }
        [only] => Ok(only),
        _ => Err(Stop::Usage(format!("{wanted:?} names several kernels: {}", summary(&found)))),
    }
}

/// The symbol, its whole demangled form, and that without parameters, then template arguments, then namespaces.
fn spellings(symbol: &str) -> [String; 5] {
    let short = demangle_with(symbol, DemangleOptions::new().no_params().no_return_type());
    let plain = short.split('<').next().unwrap_or_default().to_owned();
    let last = plain.rsplit("::").next().unwrap_or_default().to_owned();
    [symbol.into(), demangle(symbol), short, plain, last]
}

/// The spelling that is fewest edits away, if no more than half of it differs.
fn nearest<'a>(spellings: impl Iterator<Item = &'a String>, wanted: &str) -> Option<&'a String> {
    // An edit distance takes the product of the lengths, so pairs of letters pick the few worth measuring.
    const MEASURED: usize = 16;
    let mut likely: Vec<_> = spellings.filter(|spelling| spelling.len() <= 2 * wanted.len() + 1).collect();
    likely.sort_unstable();
    likely.dedup();
    likely.sort_by_cached_key(|spelling| Reverse(strsim::sorensen_dice(spelling, wanted).to_bits()));
    let measured = likely.into_iter().take(MEASURED).map(|name| (strsim::osa_distance(name, wanted), name));
    measured.min().filter(|(edits, name)| 2 * edits <= name.len().max(wanted.len())).map(|(_, name)| name)
}

fn summary(names: &[&str]) -> String {
    const SHOWN: usize = 5;
    match names.len() {
        0 => "none".into(),
        1..=SHOWN => names.join(", "),
        count => format!("{} and {} more (`inspect` lists them)", names[..SHOWN].join(", "), count - SHOWN),
    }
}
