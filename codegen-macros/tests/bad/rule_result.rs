rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "rule_result.ron");

fn main() {}
