//! `isa`: shows one row of the tables, or lists what a target has.

use std::fmt::Write;

use rdna2ptx::rdna::Opcode;
use rdna2ptx::{Arch, TranslateError};
use serde_json::json;

use super::value::parse_arch;
use super::{Result, Stop, terminal};

/// Show a row of the instruction tables, or list a target's opcodes
#[derive(clap::Args)]
pub struct Isa {
    /// The opcode to show, with or without a suffix such as _e32
    mnemonic: Option<String>,
    /// The AMD target [default: gfx1030 for a list, and all for one opcode]
    #[arg(long, value_name = "GFX", value_parser = parse_arch)]
    arch: Option<String>,
    /// Print a JSON list
    #[arg(long)]
    json: bool,
}

impl Isa {
    pub fn execute(self) -> Result<()> {
        let named = |name: &String| Arch::from_name(name).ok_or_else(|| TranslateError::Target(name.clone()));
        let arch = self
            .arch
            .as_ref()
            .map(named)
            .transpose()?
            .or_else(|| Arch::all().next().filter(|_| self.mnemonic.is_none()));
        let wanted = self.mnemonic.as_ref().map(|name| name.to_lowercase());
        let wanted = wanted.as_ref().map(|name| {
            ["_dpp", "_sdwa", "_e32", "_e64"].iter().fold(&name[..], |name, suffix| name.trim_end_matches(suffix))
        });
        let found = Opcode::all().filter_map(|opcode| {
            let mut encodings =
                opcode.encodings().filter(|encoded| arch.is_none_or(|arch| opcode.on(arch) == Some(*encoded)));
            encodings
                .find(|encoded| wanted.is_none_or(|name| name == encoded.mnemonic))
                .map(|encoded| (encoded.mnemonic, opcode))
        });
        let mut found: Vec<_> = found.collect();
        found.sort_by_key(|row| row.0);
        if let (Some(name), []) = (wanted, &found[..]) {
            return Err(Stop::Failed(format!("{} has no opcode {name:?}", arch.map_or("RDNA", Arch::name))));
        }
        terminal::print(&if self.json {
            as_json(&found)
        } else {
            found.iter().map(|&row| as_text(row, wanted.is_some())).collect()
        })
    }
}

fn as_json(rows: &[(&str, Opcode)]) -> String {
    let row = |(mnemonic, opcode): &(&str, Opcode)| json!({"mnemonic": mnemonic, "translates": opcode.refusal().is_none(), "reason": opcode.refusal()});
    format!("{:#}\n", rows.iter().map(row).collect::<serde_json::Value>())
}

fn as_text((mnemonic, opcode): (&str, Opcode), whole: bool) -> String {
    let refusal = opcode.refusal().map_or(String::new(), |reason| format!("  refused: {reason}"));
    let mut text = format!("{mnemonic:32} {}{refusal}\n", opcode.place());
    if whole {
        for encoded in opcode.encodings() {
            let _ = writeln!(
                text,
                "  {}: {} {:#x} as {}",
                encoded.generation, encoded.format, encoded.number, encoded.mnemonic
            );
        }
        opcode.description().lines().for_each(|line| _ = writeln!(text, "  {line}"));
    }
    text
}
