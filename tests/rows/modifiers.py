"""What an encoding adds to an opcode, modelled on the manuals: `clamp`, `omod`, signs, selects and wide offsets."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from case import (
    ALL,
    BEFORE12,
    GFX10,
    GFX11,
    GFX11_UP,
    RDNA4,
    WAIT,
    Case,
    edges,
    join,
    ones,
    put,
    registers,
    signed,
    split,
    table,
)
from floats import float_edges, flushed, fused, pattern, value
from memory import CELL, CELLS, descriptor
from vector import WORDS, alu

# An opcode's operands by their widths, and its result before it saturates.
SATURATING: list[tuple[str, list[int], Callable[..., int]]] = [
    ("v_add_nc_{}32", [32, 32], lambda a, b: a + b),
    ("v_sub_nc_{}32", [32, 32], lambda a, b: a - b),
    ("v_add_nc_{}16", [16, 16], lambda a, b: a + b),
    ("v_sub_nc_{}16", [16, 16], lambda a, b: a - b),
    ("v_mad_{}16", [16, 16, 16], lambda a, b, c: a * b + c),
    ("v_mul_{0}32_{0}24", [24, 24], lambda a, b: a * b),
    ("v_mad_{0}32_{0}24", [24, 24, 32], lambda a, b, c: a * b + c),
    ("v_mad_{0}32_{0}16", [16, 16, 32], lambda a, b, c: a * b + c),
    ("v_pk_add_{}16", [16, 16], lambda a, b: a + b),
    ("v_pk_sub_{}16", [16, 16], lambda a, b: a - b),
    ("v_pk_mad_{}16", [16, 16, 16], lambda a, b, c: a * b + c),
]


def saturating(name: str, sign: bool, widths: list[int], exact: Callable[..., int]) -> Case:
    bits, count = 32 if "32" in name else 16, 2 if "_pk_" in name else 1

    def element(values: tuple[int, ...], at: int) -> int:
        parts = [signed(x >> at, n) if sign else x >> at & ones(n) for x, n in zip(values, widths, strict=True)]
        return min(max(exact(*parts), -sign << bits - 1), ones(bits - sign))

    numbers = [*WORDS, 0x7FFF7FFF, 0x00800003, 0x007FFFFF]
    rows = table(
        lambda *values: join((element(values, 16 * i) for i in range(count)), bits), *[numbers] * len(widths), most=32
    )
    sources = [f"v{8 + 4 * i}" for i in range(len(widths))]
    case = alu(f"{name} v4, {', '.join(sources)} clamp", " ".join(sources), "v4", rows)
    return replace(case, rule={"as": "bits", "mask": f"{ones(bits * count):08x}"})


def outputs(bits: int) -> Iterator[Case]:
    result, source = (registers("v", at, max(bits // 32, 1)) for at in (4, 8))
    values = [*float_edges(bits), pattern(0.3, bits)]

    def case(modifier: str, model: Callable[[float], int], targets: tuple[str, ...]) -> Case:
        rows = table(lambda a: model(abs(value(a, bits))), values)
        rule = {"as": f"f{bits}"} | ({"mask": "0000ffff"} if bits == 16 else {})
        asm = f"v_mul_f{bits} {result}, -|{source}|, -1.0 {modifier}"
        return Case(f"v_mul_f{bits}", asm, source, result, rows, targets=targets, rule=dict(rule))

    def scale(factor: float, x: float) -> int:
        return fused(x, factor, 0, bits, flush=True)

    yield case("clamp", lambda x: 0 if math.isnan(x) else pattern(min(x, 1), bits), ALL)
    # Only RDNA4 applies `omod` in IEEE mode with denormals kept. It then flushes the result.
    yield case("mul:4", lambda x: pattern(x, bits), BEFORE12)
    for modifier, factor in (("mul:2", 2), ("mul:4", 4), ("div:2", 0.5)):
        scaled = case(modifier, partial(scale, factor), RDNA4)
        # The manual does not say whether it flushes before it scales too.
        yield replace(scaled, rows=[row for row in scaled.rows if flushed(row[0][0], bits) == row[0][0]])


def selects() -> Iterator[Case]:
    pairs = [join([pattern(x, 16), pattern(y, 16)], 16) for x, y in ((1, -2), (0.5, 3), (-7, 0.25))]

    def packed(a: int, b: int) -> int:
        (a0, a1), (b0, _) = ([value(x, 16) for x in split(v, 16, 2)] for v in (a, b))
        return join([pattern(-a1 + b0, 16), pattern(a0 - b0, 16)], 16)

    asm = "v_pk_add_f16 v4, v8, v12 op_sel:[1,0] op_sel_hi:[0,0] neg_lo:[1,0] neg_hi:[0,1]"
    yield alu(asm, "v8 v12", "v4", table(packed, pairs, pairs))
    rows = table(lambda a, b: pattern(abs(value(a >> 16, 16)) * -value(b, 16) + 0.5, 32), pairs, pairs)
    yield alu("v_fma_mix_f32 v4, |v8|, -v12, 0.5 op_sel:[1,0,0] op_sel_hi:[1,1,0]", "v8 v12", "v4", rows)
    for unused, rest in [
        ("PAD", lambda _, x: (x & 255) << 8),
        ("SEXT", lambda _, x: signed(x, 8) << 8),
        ("PRESERVE", lambda old, x: put(old, 8, 8, x)),
    ]:
        rows = table(
            lambda a, b, old, rest=rest: rest(old, max(signed(a >> 16, 8), b >> 16)),
            WORDS,
            [0, 0x7F0000, 0x810000],
            WORDS,
            most=32,
        )
        asm = f"v_max_i32_sdwa v4, sext(v8), v12 dst_sel:BYTE_1 dst_unused:UNUSED_{unused} src0_sel:BYTE_2 src1_sel:WORD_1"
        yield Case("v_max_i32", asm, "v8 v12 v4", "v4", rows, targets=GFX10)

    # The halves of a dual instruction share a literal, and each may read a scalar.
    rows = table(lambda a: [pattern(value(a, 32) * 2.5, 32), a + 0x40200000], [pattern(x, 32) for x in (1, -3)])
    asm = "v_dual_mul_f32 v4, 0x40200000, v8 :: v_dual_add_nc_u32 v5, 0x40200000, v9"
    yield Case("v_dual_mul_f32", f"v_mov_b32 v9, v8; {asm}", "v8", "v4 v5", rows, targets=GFX11_UP)
    asm = "s_mov_b32 m0, 5; s_mov_b32 s4, 3; v_dual_mov_b32 v5, m0 :: v_dual_lshlrev_b32 v4, s4, v8"
    yield Case("v_dual_lshlrev_b32", asm, "v8", "v4 v5", table(lambda a: [a << 3, 5], edges(32)), targets=GFX11_UP)


def offsets(
    targets: tuple[str, ...], signed_bits: int, flat_bits: int, buffer_bits: int, scalar_bits: int
) -> Iterator[Case]:
    """The ends of each offset's range. The register makes up for it, so that each reaches the cell's second word."""
    rows = table(lambda cell: [cell, cell >> 32], CELLS[4:8])

    def case(name: str, asm: str, offset: int) -> Case:
        # Addresses wrap at 32 bits, since the shader has guest memory.
        setup = f"v_add_nc_u32 v20, {4 - offset}, v1; v_mov_b32 v21, 0; s_mov_b32 s4, {4 - offset}; s_mov_b32 s5, 0;"
        return Case(name, f"{setup} {asm} offset:{offset}; {WAIT}", CELL, f"{CELL} v4", rows, targets=targets)

    for offset in (-(1 << signed_bits - 1), ones(signed_bits - 1)):
        yield case("global_load_dword", "global_load_dword v4, v1, s[4:5]", offset)
    for offset in [ones(flat_bits)] + [-(1 << flat_bits)] * (targets == RDNA4):
        yield case("flat_load_dword", "flat_load_dword v4, v[20:21]", offset)
    asm = f"{descriptor()} s_mov_b32 s20, s4; s_mov_b32 s22, -1; buffer_load_dword v4, v1, s[20:23], 0 offen"
    yield case("buffer_load_dword", asm, ones(buffer_bits))
    offset = ones(scalar_bits - 1) - 3
    asm = f"s_sub_u32 s4, s2, {offset + 4}; s_mov_b32 s5, 0; s_mov_b32 s6, 8; s_load_dword s8, s[4:5], s6 offset:{offset}; {WAIT}"
    yield Case("s_load_dword", asm, CELL, f"{CELL} s8", rows, True, targets)


def cases() -> Iterator[Case]:
    for name, widths, exact in SATURATING:
        yield from (saturating(name.format(kind), kind == "i", widths, exact) for kind in "ui")
    yield from (*outputs(16), *outputs(32), *outputs(64), *selects())
    yield from (*offsets(GFX10, 12, 11, 12, 21), *offsets(GFX11, 13, 12, 12, 21), *offsets(RDNA4, 24, 23, 23, 24))
