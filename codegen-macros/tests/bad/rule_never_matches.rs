rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "rule_never_matches.ron");

fn main() {}
