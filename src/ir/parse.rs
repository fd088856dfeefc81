//! Reads the IR's text form, for the tests of passes. It expects what `text` prints, and panics on anything else.

use std::collections::HashMap;

use super::op::OPS;
use super::{Access, Block, Entry, Exit, Function, Node, Op, Semantics, Space, Type, Value};

fn named<T: Copy + std::fmt::Debug>(all: &[T], word: &str) -> Option<T> {
    all.iter().copied().find(|item| format!("{item:?}").eq_ignore_ascii_case(word))
}

fn ty(word: &str) -> Type {
    named(&Type::SCALARS, word).unwrap_or(Type::Vector)
}

fn block(word: &str) -> usize {
    word.trim_start_matches("block").trim_end_matches(':').parse().unwrap()
}

fn attribute(words: &[&str]) -> u32 {
    let number = words.iter().find_map(|word| word.parse().ok()).unwrap_or(0);
    let Some(space) = words.first().and_then(|word| named(&Space::ALL, word)) else { return number };
    let [strong, scalar, inverted, tested, in_words, read_only, races] =
        ["strong", "scalar", "inverted", "tested", "words", "read_only", "races"].map(|flag| words.contains(&flag));
    let (semantics, piece) =
        (words.iter().find_map(|word| named(&Semantics::ALL, word)).unwrap_or_default(), number as u8);
    Access { space, strong, scalar, inverted, tested, words: in_words, read_only, piece, semantics, races }.pack()
}

fn words(text: &str) -> Vec<&str> {
    text.split([' ', ',']).filter(|word| !word.is_empty()).collect()
}

impl Function {
    pub fn parse(text: &str) -> Self {
        let is_exit = |line: &str| ["jump", "branch", "return", "trap"].contains(&words(line)[0]);
        let lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let nodes = lines.iter().filter(|line| !line.starts_with("block") && !is_exit(line));
        let names: HashMap<_, _> =
            nodes.enumerate().filter_map(|(index, line)| Some((line.split_once(':')?.0, Value::node(index)))).collect();
        let operand = |f: &mut Self, word: &str| match word.split_once(':') {
            Some((number, width)) => {
                let bits = number
                    .strip_prefix("0x")
                    .map_or_else(|| number.parse::<i64>().unwrap() as u64, |hex| u64::from_str_radix(hex, 16).unwrap());
                f.constant(ty(width), bits)
            }
            None => word.parse().map_or_else(|_| names[word], Value::truth),
        };

        let mut f = Self::default();
        f.frame.max_threads = 1024;
        for line in lines {
            let (id, all) = (f.blocks.len().saturating_sub(1), words(line));
            if line.starts_with("block") {
                let entry =
                    all.iter().find_map(|word| named(&[Entry::Narrowed, Entry::Survivors], word)).unwrap_or_default();
                let region = if all.contains(&"region") { block(all[all.len() - 1]) } else { 0 };
                f.blocks.push(Block { entry, region, ..Block::default() });
            } else if is_exit(line) {
                f.blocks[id].succs =
                    all.iter().filter(|word| word.starts_with("block")).map(|word| block(word)).collect();
                f.blocks[id].exit = match all[0] {
                    "branch" => Exit::Branch(operand(&mut f, all[1])),
                    "jump" => Exit::Jump,
                    "return" => Exit::Return,
                    _ => Exit::Trap,
                };
            } else {
                let (result, rest) = line.split_once(" = ").map_or((Type::Void, line), |(_, rest)| (ty(all[1]), rest));
                let (name, rest) = rest.split_once(' ').unwrap_or((rest, ""));
                let (attr, rest) =
                    rest.split_once('}').map_or((0, rest), |(attr, rest)| (attribute(&words(&attr[1..])), rest));
                let args: Vec<_> = words(rest).iter().map(|word| operand(&mut f, word)).collect();
                match OPS.iter().find(|info| info.name == name).unwrap().op {
                    Op::Phi => f.phi(id, result, args),
                    op => f.append(id, Node::new(op, result, attr, &args)),
                };
            }
        }
        for id in 0..f.blocks.len() {
            f.blocks[id].succs.clone().into_iter().for_each(|succ| f.blocks[succ].preds.push(id));
        }
        f
    }
}
