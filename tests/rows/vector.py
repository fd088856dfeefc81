"""Vector ALU opcodes that have no recorded results, modelled on the manual."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

from case import GFX11, RDNA4, Case, Row, edges, join, noise, ones, put, registers, signed, split, table
from floats import exponent, float_edges, flushed, fused, pattern, value
from scalar import sign_run

F16, F32 = float_edges(16), float_edges(32)
LOWEST = 0xFF7FFFFF
WORDS = [*edges(32), 0x7F80FF01, 0x80008000, 0x88888888]


def alu(asm: str, ins: str, outs: str, rows: list[Row], kind: str = "bits") -> Case:
    return Case(asm.split()[0], asm, ins, outs, rows, rule={"as": kind})


def half(asm: str, ins: str, rows: list[Row], kind: str = "f16") -> Case:
    return replace(alu(asm, ins, "v4", rows), rule={"as": kind, "mask": "0000ffff"})


def quad_sad(name: str, bits: int) -> Case:
    def model(a: int, b: int, c: int) -> int:
        def sad(i: int) -> int:
            pairs = zip(split(a >> 8 * i, 8, 4), split(b, 8, 4), strict=True)
            return sum(abs(x - y) for x, y in pairs if y or "mqsad" not in name)

        return join((total + sad(i) for i, total in enumerate(split(c, bits, 4))), bits)

    result, addend = registers("v", 4, bits // 8), registers("v", 16, bits // 8)
    rows = table(model, edges(64), WORDS, [0, ones(4 * bits), *noise(4 * bits, 2)])
    return alu(f"{name} {result}, v[8:9], v12, {addend}", f"v[8:9] v12 {addend}", result, rows)


def mad(a: int, b: int, c: int, legacy: bool = False) -> int:
    """Two roundings, and no denormals."""
    x, y, z = (value(flushed(v, 32), 32) for v in (a, b, c))
    product = 0 if legacy and 0 in (x, y) else fused(x, y, -0.0, 32, flush=True)
    return flushed(pattern(value(product, 32) + z, 32), 32)


def legacy_fma(a: int, b: int, c: int) -> int | None:
    x, y, z = (value(v, 32) for v in (a, b, c))
    if 0 in (x, y):
        return c if z != 0 else None
    return fused(x, y, z, 32)


def lighting(a: int, b: int, c: int) -> int | None:
    """The manual does not say which sign a product with zero has."""
    x, y, z = (value(v, 32) for v in (a, b, c))
    if not (y > value(LOWEST, 32) and z > 0):
        return LOWEST
    return pattern(x * y, 32) if x and y else None if y < 0 else 0


def packed_fma(a: int, b: int, c: int) -> int:
    return join((fused(value(a >> at, 16), value(b >> at, 16), value(c >> at, 16), 16) for at in (0, 16)), 16)


def products() -> Iterator[Case]:
    mads = table(mad, F32, F32, F32, most=128)
    legacy = table(lambda a, b, c: mad(a, b, c, True), F32, F32, F32, most=128)
    pi = pattern(math.pi, 32)
    yield alu("v_mad_f32 v4, v8, v12, v4", "v8 v12 v4", "v4", mads, "f32")
    for asm, ins, rows in [
        ("v_mac_f32 v4, v8, v12", "v8 v12 v4", mads),
        ("v_mad_legacy_f32 v4, v8, v12, v4", "v8 v12 v4", legacy),
        ("v_mac_legacy_f32 v4, v8, v12", "v8 v12 v4", legacy),
        (f"v_madak_f32 v4, v8, v12, {pi:#x}", "v8 v12", table(lambda a, b: mad(a, b, pi), F32, F32)),
        (f"v_madmk_f32 v4, v8, {pi:#x}, v12", "v8 v12", table(lambda a, c: mad(a, pi, c), F32, F32)),
    ]:
        yield replace(alu(asm, ins, "v4", rows, "f32"), flush=True)
    normal = [v for v in F32 if flushed(v, 32) == v]
    yield alu("v_fmac_legacy_f32 v4, v8, v12", "v8 v12 v4", "v4", table(legacy_fma, normal, normal, normal), "f32")
    pairs = [a | b << 16 for a, b in zip(F16, F16[5:] + F16[:5], strict=True)]
    yield alu("v_pk_fmac_f16 v4, v8, v12", "v8 v12 v4", "v4", table(packed_fma, pairs, pairs, pairs), "f16")
    plain, odd = ([pattern(x, 32) for x in xs] for xs in ((0, 0.1, 3, 1e18), (math.inf, -math.inf, math.nan)))
    rows = table(
        lighting, plain, [*plain, *odd, LOWEST, LOWEST - 1], [0, pattern(-1, 32), pattern(1, 32), *odd], most=128
    )
    yield alu("v_mullit_f32 v4, v8, v12, v16", "v8 v12 v16", "v4", rows, "f32")
    # Measured on gfx1010 and gfx1013.
    rows = table(lambda a, b: 0, edges(32), edges(32), most=8)
    yield alu("v_mul_lo_i32 v4, v8, v12", "v8 v12", "v4", rows)


def fixup(quotient: int, denominator: int, numerator: int) -> int:
    d, n, sign = abs(value(denominator, 16)), abs(value(numerator, 16)), (denominator ^ numerator) & 0x8000
    if math.isnan(n) or math.isnan(d) or (n == d and n in (0, math.inf)):
        return 0xFE00
    return sign | (0x7C00 if d == 0 or n == math.inf else 0 if d == math.inf or n == 0 else quotient & 0x7FFF)


def quotient(numerator: int, denominator: int, bits: int) -> int:
    n, d = value(numerator, bits), value(denominator, bits)
    return pattern(n / d if d else n * math.copysign(math.inf, d), bits)


def division(bits: int) -> Iterator[Case]:
    """The manual's scale factors for these two opcodes do not cancel. IEEE division, which they are for, decides."""
    kind, values = f"f{bits}", float_edges(bits)
    r, n, d, sd, sn, inverse, e, q = (registers("v", at, bits // 32) for at in range(4, 20, 2))
    refine = f"v_fma_{kind} {e}, -{sd}, {inverse}, 1.0; v_fma_{kind} {inverse}, {e}, {inverse}, {inverse};"
    residue = f"v_fma_{kind} {e}, -{sd}, {q}, {sn};"
    asm = f"""v_div_scale_{kind} {sd}, s4, {d}, {d}, {n}; v_div_scale_{kind} {sn}, vcc_lo, {n}, {d}, {n};
        v_rcp_{kind} {inverse}, {sd}; {refine * (bits // 32)} v_mul_{kind} {q}, {sn}, {inverse}; {residue}
        {f"v_fma_{kind} {q}, {e}, {inverse}, {q}; {residue}" * (bits == 32)}
        v_div_fmas_{kind} {q}, {e}, {inverse}, {q}; v_div_fixup_{kind} {r}, {q}, {d}, {n}"""
    rows = table(lambda a, b: quotient(a, b, bits), values, values, most=256)
    yield from (Case(f"v_div_{op}_{kind}", asm, f"{n} {d}", r, rows, rule={"as": kind}) for op in ("scale", "fmas"))
    normal = [v for v in values if flushed(v, bits) == v]
    rows = table(
        lambda a, b, c, _: fused(value(a, bits), value(b, bits), value(c, bits), bits), normal, normal, normal, [0]
    )
    yield alu(f"v_div_fmas_{kind} {r}, {n}, {d}, {e}", f"{n} {d} {e} vcc", r, rows, kind)


def two_over_pi(bits: int) -> int:
    """The first bits of 2/pi, by Machin's formula."""
    one = 1 << bits + 64

    def arctan(inverse: int) -> int:
        return sum((1 - 2 * (k & 1)) * (one // pow(inverse, 2 * k + 1) // (2 * k + 1)) for k in range(bits // 4))

    return int((2 * one << bits) // (16 * arctan(5) - 4 * arctan(239)))


def trig_preop() -> Case:
    digits = two_over_pi(1201)

    def model(x: int, segment: int) -> int | None:
        shift = 53 * (segment & 31) + max(exponent(x, 64) - 1077, 0)
        if shift + 53 > 1201:
            return None
        scale = -53 - shift + 128 * (exponent(x, 64) >= 1968)
        exact = (digits >> 1201 - 53 - shift & ones(53)) * Fraction(2) ** scale
        nearest = pattern(float(exact), 64)
        return nearest - (value(nearest, 64) > exact)

    rows = table(
        model, [e << 52 for e in (0, 1023, 1077, 1078, 1500, 1967, 1968, 2046, 2048 + 1100)], [0, 1, 2, 19, 33]
    )
    return alu("v_trig_preop_f64 v[4:5], v[8:9], v12", "v[8:9] v12", "v[4:5]", rows, "f64")


def saturate_bytes(a: int) -> int:
    return join((min(max(signed(part, 16), 0), 255) for part in split(a, 16, 2)), 8)


def for_graphics() -> Iterator[Case]:
    """This follows MODE, but on RDNA4 it always flushes."""
    for targets, kept in ((GFX11, 1), (RDNA4, 0)):
        yield replace(alu("v_fma_dx9_zero_f32 v4, v8, 4.0, 0", "v8", "v4", [([1], [4 * kept])]), targets=targets)


def signed_moves() -> Iterator[Case]:
    """The manuals give these `neg` and `abs`, but LLVM does not. Each pair of words is `v4, -|v8|`."""
    for name, opcode in (("v_mov_b32", 0x181), ("v_movreld_b32", 0x1C2), ("v_movrels_b32", 0x1C3)):
        asm = f"{name} v5, v8; .long {0xD4000104 | opcode << 16:#x}, 0x20000108"
        case = alu(asm, "v8", "v4 v5", table(lambda a: [a | 1 << 31, a], WORDS))
        yield replace(case, asm=f"s_mov_b32 m0, 0; {asm}")


def cases() -> Iterator[Case]:
    yield from (*for_graphics(), *signed_moves())
    yield from (*products(), *division(32), *division(64), trig_preop())
    yield from (quad_sad("v_qsad_pk_u16_u8", 16), quad_sad("v_mqsad_pk_u16_u8", 16), quad_sad("v_mqsad_u32_u8", 32))
    rows = table(lambda a: pattern(signed(a, 4) / 16, 32), [*range(16), *WORDS])
    yield alu("v_cvt_off_f32_i4 v4, v8", "v8", "v4", rows)
    yield alu("v_ffbh_i32 v4, v8", "v8", "v4", table(lambda a: sign_run(a, 32), [*WORDS, 0xFFFFFFFE, 0xFFFF0000]))
    yield half("v_sat_pk_u8_i16 v4, v8", "v8", table(saturate_bytes, [*WORDS, 0x00FF0100, 0x010000FE]), "bits")
    yield half("v_div_fixup_f16 v4, v8, v12, v16", "v8 v12 v16", table(fixup, [0x3555, 0xC200], F16, F16, most=256))
    yield half("v_frexp_mant_f16 v4, v8", "v8", table(lambda a: pattern(math.frexp(value(a, 16))[0], 16), F16))
    yield half("v_frexp_exp_i16_f16 v4, v8", "v8", table(lambda a: math.frexp(value(a, 16))[1], F16), "bits")
    powers = [*F16, *(pattern(x, 16) for x in (-24, -14, 0.5, 15.5, 16))]
    rows = table(lambda a: pattern(2.0 ** min(value(a, 16), 99), 16), powers)
    yield replace(half("v_exp_f16 v4, v8", "v8", rows), rule={"as": "f16", "mask": "0000ffff", "rel": 2**-10, "abs": 0})
    name = "v_s_exp_f16"
    yield Case(name, f"{name} s4, s8", "s8", "s4", rows, True, RDNA4, rule={"as": "f16", "rel": 2**-10, "abs": 0})
    rows = table(lambda a, b, vcc, old: put(old, 16, 16, b if vcc else a >> 16 ^ 0x8000), WORDS, WORDS, [0, 1], WORDS)
    yield alu("v_cndmask_b16 v4.h, -v8.h, v12.l, vcc_lo", "v8 v12 vcc v4", "v4", rows)
    rows = table(lambda a, b: [put(a, 16, 16, b), put(b, 0, 16, a >> 16)], WORDS, WORDS)
    yield alu("v_swap_b16 v4.h, v8.l", "v4 v8", "v4 v8", rows)
    yield alu("v_swap_b16 v4.l, v4.h", "v4", "v4", table(lambda a: a >> 16 | a << 16, WORDS))
    yield alu("v_mov_b16 v4.h, v8.l", "v4 v8", "v4", table(lambda old, a: put(old, 16, 16, a), WORDS, WORDS))
