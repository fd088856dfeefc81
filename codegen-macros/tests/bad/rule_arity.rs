rdna2ptx_codegen_macros::isa_semantics!("../base.ron", "rule_arity.ron");

fn main() {}
