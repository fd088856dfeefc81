rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "rule_unknown_operation.ron");

fn main() {}
