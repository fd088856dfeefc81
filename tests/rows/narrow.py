"""Conversions of 8-bit floats, and dot products of all narrow types, modelled on the manuals."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

from case import GFX10, GFX11_UP, RDNA4, Case, Row, join, ones, put, signed, split, table
from floats import FORMATS, Format, float_edges, pattern, value
from forms import JUNK, duals
from vector import WORDS, alu


def integer_dot(name: str, bits: int, signs: tuple[bool, bool], modifier: str = "") -> Case:
    def model(a: int, b: int, c: int) -> int:
        x, y = ([signed(p, bits) if s else p for p in split(v, bits, 32 // bits)] for v, s in zip((a, b), signs))
        sign = "_i32" in name
        total = (signed(c, 32) if sign else c) + sum(p * q for p, q in zip(x, y, strict=True))
        return min(max(total, -sign << 31), 2 ** (32 - sign) - 1) if "clamp" in modifier else total

    addend = "" if "c_" in name else ", v4"
    return alu(f"{name} v4, v8, v12{addend}{modifier}", "v8 v12 v4", "v4", table(model, WORDS, WORDS, WORDS))


def float_dot(asm: str, left: str, right: str, result: str, denormals: bool = True) -> Case:
    """The manuals give no order of rounding, so only sums that are exact in any order count."""
    first, second, total = FORMATS[left], FORMATS[right], FORMATS[result]
    count = 32 // first.bits

    def factors(form: Format) -> list[int]:
        least, most = form.value(1 if denormals else 1 << form.fraction), form.value(form.first_special - 1)
        groups = [(1, -2, 0.25, 3), (0.5, 3, -6, 1.5), (most, 0, 0, 0), (math.inf, 1, 0, 0), (1, math.nan, 0, 0)]
        groups += [(0, least, 0, 0), (0, 0, 0, 0), (-1.25, 16, 7, -0.5)]
        return [join(map(form.pattern, group[:count]), form.bits) for group in groups]

    def model(a: int, b: int, c: int) -> int | None:
        pairs = zip(split(a, first.bits, count), split(b, first.bits, count), strict=True)
        terms = [first.value(x) * second.value(y) for x, y in pairs] + [total.value(c)]
        for part in (part for n in range(1, count + 2) for part in itertools.combinations(terms, n)):
            size = sum(part)
            exact = (
                total.value(total.pattern(size)) == size and not math.fsum([*part, -size])
                if math.isfinite(size)
                else True
            )
            if not exact or 0 < abs(size) < 2**-126:
                return None
        return total.pattern(sum(terms))

    rows = table(model, factors(first), factors(second), [total.pattern(x) for x in (0, -1.5, 64, -math.inf)])
    return alu(asm, "v8 v12 v4", "v4", rows, result)


def dots() -> Iterator[Case]:
    for name in ("v_dot2_i32_i16", "v_dot2_u32_u16", "v_dot4_i32_i8", "v_dot4c_i32_i8", "v_dot8_i32_i4"):
        yield replace(integer_dot(name, 32 // int(name[5]), ("_i32" in name,) * 2), targets=GFX10)
    for name in (
        "v_dot2_i32_i16",
        "v_dot2_u32_u16",
        "v_dot4_i32_i8",
        "v_dot4_u32_u8",
        "v_dot8_i32_i4",
        "v_dot8_u32_u4",
    ):
        yield replace(integer_dot(name, 32 // int(name[5]), ("_i32" in name,) * 2, " clamp"), targets=GFX10)
    for bits, (a, b) in itertools.product((8, 4), itertools.product((False, True), repeat=2)):
        yield integer_dot(f"v_dot{32 // bits}_i32_iu{bits}", bits, (a, b), f" neg_lo:[{a:d},{b:d},0]")
    # RDNA4's manual has `clamp` ignored here, but it is how compilers spell the saturating dot product.
    yield integer_dot("v_dot4_i32_iu8", 8, (True, True), " neg_lo:[1,1,0] clamp")
    yield integer_dot("v_dot8_i32_iu4", 4, (True, False), " neg_lo:[1,0,0] clamp")
    yield float_dot("v_dot2_f32_f16 v4, v8, v12, v4", "f16", "f16", "f32", False)
    yield float_dot("v_dot2_f32_bf16 v4, v8, v12, v4", "bf16", "bf16", "f32", False)
    yield float_dot("v_dot2c_f32_f16 v4, v8, v12", "f16", "f16", "f32", False)
    for kind in ("f16", "bf16"):
        accumulating = float_dot(f"v_dot2acc_f32_{kind} v4, v8, v12", kind, kind, "f32", False)
        yield from duals(accumulating)
        # An inline constant stands in both halves.
        rows = table(lambda b, kind=kind: pattern(2 * sum(map(FORMATS[kind].value, split(b, 16, 2))), 32), [0x40404000])
        asm = f"v_mov_b32 v4, 0; v_dual_dot2acc_f32_{kind} v4, 2.0, v12 :: v_dual_mov_b32 v5, 0"
        yield Case(f"v_dual_dot2acc_f32_{kind}", asm, "v12", "v4", rows)

        case = float_dot(f"v_dot2_{kind}_{kind} v4.h, v8, v12, v4.l", kind, kind, kind, kind == "f16")
        rows = [(ins, [put(ins[2], 16, 16, out)]) for ins, (out,) in case.rows]
        yield replace(case, rows=rows, targets=GFX11_UP)
    for left, right in itertools.product(("fp8", "bf8"), repeat=2):
        yield float_dot(f"v_dot4_f32_{left}_{right} v4, v8, v12, v4", left, right, "f32")


def widening(kind: str) -> Iterator[Case]:
    """Every pattern, in every byte."""
    words = [join([i, i + 64, i + 128, i + 192], 8) for i in range(64)]
    rows = table(lambda a: [pattern(FORMATS[kind].value(byte), 32) for byte in split(a, 8, 4)], words)
    name = f"v_cvt_f32_{kind}"
    asm = f"{name} v4, v8;" + ";".join(f"{name}_e64 v{4 + byte}, v8 byte_sel:{byte}" for byte in (1, 2, 3))
    yield Case(name, asm, "v8", "v4 v5 v6 v7", rows, rule={"as": "f32"})
    name = f"v_cvt_pk_f32_{kind}"
    for form in ("_e32", "_e64"):
        asm = f"{name}{form} v[4:5], v8.l; {name}{form} v[6:7], v8.h"
        yield Case(name, asm, "v8", "v4 v5 v6 v7", rows, targets=RDNA4, rule={"as": "f32"})


def narrowing(kind: str) -> Iterator[Case]:
    form, name = FORMATS[kind], f"v_cvt_pk_{kind}_f32"
    most = form.value(form.first_special - 1)
    # Each of these patterns, and both sides of the tie with the next.
    codes = [0, 1, 2, ones(form.fraction), 1 << form.fraction, 0x3A, 0x3B, 0x3F, form.first_special - 2]
    ties = [pattern((form.value(code) + form.value(code + 1)) / 2, 32) for code in codes]
    numbers = [tie + step for tie in ties for step in (-1, 0, 1)] + [pattern(x, 32) for x in (0, 2**-149, 1, most)]
    for half in (0, 1):
        rows: list[Row] = [
            (
                [a, b | 1 << 31, JUNK],
                [put(JUNK, 16 * half, 16, join((form.pattern(value(x, 32)) for x in (a, b | 1 << 31)), 8))],
            )
            for a, b in zip(numbers, reversed(numbers), strict=True)
        ]
        yield Case(name, f"{name} v4.{'lh'[half]}, v8, v12", "v8 v12 v4", "v4", rows, targets=RDNA4)
    # Which NaN comes out is open, so these are converted back.
    large = [*float_edges(32), *(pattern(x * most, 32) for x in (1.125, -1.125, 4))]
    rows = table(lambda a: [pattern(form.value(form.pattern(value(a, 32))), 32)] * 2, large)
    asm = f"{name} v6, v8, v8; v_cvt_pk_f32_{kind} v[4:5], v6"
    yield Case(name, asm, "v8", "v4 v5", rows, rule={"as": "f32"})

    def stochastic(byte: int, a: int, seed: int) -> int | None:
        """The manual's prose truncates the sum, and its pseudocode wraps and rounds it. Only their common results count."""
        noisy = a + (seed >> 9 + form.fraction)
        result = form.truncated(abs(value(noisy, 32))) | a >> 31 << 7
        return put(JUNK, 8 * byte, 8, result) if result == form.pattern(value(put(a, 0, 23, noisy), 32)) else None

    for byte in range(4):
        inputs = [pattern(x, 32) for x in (1, -1.0625, 1.2, 3.3, -100, 0.3)]
        rows = table(lambda a, seed, _, byte=byte: stochastic(byte, a, seed), inputs, WORDS, [JUNK], most=32)
        yield alu(f"v_cvt_sr_{kind}_f32 v4, v8, v12 byte_sel:{byte}", "v8 v12 v4", "v4", rows)


def cases() -> Iterator[Case]:
    yield from dots()
    for kind in ("fp8", "bf8"):
        yield from (*widening(kind), *narrowing(kind))
