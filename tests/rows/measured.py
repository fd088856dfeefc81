"""ALU behaviour that others measured on AMD hardware, and that the manuals omit or contradict.

The inputs are this project's. The expected values are model-labelled: each model is a rule that was fitted to the
published measurements of AnyPS5 (gfx1010, gfx1013 and gfx103x), tinygrad (gfx1100) or rocjitsu (gfx1100 and gfx1201).
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from case import (
    ALL,
    BEFORE12,
    GFX10,
    GFX11,
    GFX11_UP,
    RDNA1,
    RDNA2,
    RDNA4,
    Case,
    Row,
    join,
    ones,
    put,
    registers,
    signed,
    split,
    table,
)
from floats import DOWN, FRACTION, NEAREST, TOWARD_ZERO, UP, exponent, flushed, fused, pattern, round_exact, value
from lanes import EIGHT, LANES, across
from vector import WORDS, alu, half

# The bits of a denormal mode.
KEEPS_INPUTS, KEEPS_RESULTS, KEEPS_BOTH = 1, 2, 3
DIRECTIONS = (NEAREST, UP, DOWN, TOWARD_ZERO)
IEEE_OFF = "s_setreg_imm32_b32 hwreg(1, 9, 1), 0"


def make_float_case(name: str, bits: int, operands: str, rows: list[Row]) -> Case:
    """`operands` has `{d}` for the result and `{a}`, `{b}` and `{c}` for the sources, all of `bits` bits."""
    names = {key: registers("v", 4 + 4 * i, max(bits // 32, 1)) for i, key in enumerate("dabc")}
    asm, ins = f"{name} {operands.format(**names)}", " ".join(names[key] for key in "abc" if f"{{{key}}}" in operands)
    return half(asm, ins, rows) if bits == 16 else alu(asm, ins, names["d"], rows, f"f{bits}")


def set_mode(case: Case, direction: int, denormals: int = KEEPS_BOTH) -> Case:
    """Sets the rounding and the denormal mode of every width."""
    return replace(case, asm=f"s_round_mode {5 * direction}; s_denorm_mode {5 * denormals}; {case.asm}")


def set_bits(case: Case, encoding: int) -> Case:
    """Replaces the case's instruction by a 64-bit `encoding` that LLVM rejects. It stays in the code as dead code."""
    return replace(case, asm=f"s_branch 1f; {case.asm}; 1: .quad {encoding:#x}")


def encode_vop3(opcode: int, sources: Sequence[int] = (264, 268), modifiers: int = 0, destination: int = 4) -> int:
    return 0xD4000000 | opcode << 16 | destination | join(sources, 9) << 32 | modifiers


NEG, ABS, CLAMP, OP_SEL = 1 << 61, 1 << 8, 1 << 15, 1 << 11


def read_input(number: int, bits: int, denormals: int) -> float:
    return value(number if denormals & KEEPS_INPUTS else flushed(number, bits), bits)


def mixed_precision() -> Iterator[Case]:
    """The exact result is rounded to f16 once. The first operands of each list round differently through f32."""
    halves = [0x2DF5, 0xC7E9, 0xDFFD, 0x2245, 0xD695, 0x26A9, 0x3349, 0xCE81, 0, 0x8001, 0x7BFF, 0x7C00]
    rows = table(lambda a, b: fused(value(a, 16), value(b, 32), 0.0, 16), halves, [0x3F333333])
    yield half("v_fma_mixlo_f16 v4, v8, v12, 0 op_sel_hi:[1,0,0]", "v8 v12", rows)
    ties = [pattern(x, 32) for x in (1 + 2**-11, -1 - 3 * 2**-11, 65520, 2**-25, 2**-14 - 2**-25, -1, 0, -0.0)]
    addends = [pattern(x, 32) for x in (2**-60, -(2**-60), 2**-140, 1, -0.0)]
    for direction, denormals in [*itertools.product(DIRECTIONS, [KEEPS_BOTH]), (NEAREST, 0), (UP, KEEPS_INPUTS)]:

        def model(a: int, c: int, old: int, direction: int = direction, denormals: int = denormals) -> int:
            x, z = (read_input(number, 32, denormals) for number in (a, c))
            return put(old, 16, 16, fused(x, 1, z, 16, direction, not denormals & KEEPS_RESULTS))

        case = alu("v_fma_mixhi_f16 v4, v8, 1.0, v12", "v8 v12 v4", "v4", table(model, ties, addends, [0x1234]))
        yield set_mode(case, direction, denormals)
    # These become PTX's f16 instruction.
    factors, small = [0x3C01, 0xBE00, 0x0001, 0], [1, 0x8001, 0x3C00]
    rows = table(lambda a, b, c: fused(-value(a, 16), value(b, 16), -abs(value(c, 16)), 16), factors, factors, small)
    yield half("v_fma_mixlo_f16 v4, -v8, v12, -|v16| op_sel_hi:[1,1,1]", "v8 v12 v16", rows)
    rows = table(lambda a, b: fused(value(a, 16), value(b, 16), -0.0, 16), factors, factors)
    yield half("v_fma_mixlo_f16 v4, v8, v12, neg(0) op_sel_hi:[1,1,0]", "v8 v12", rows)


def conversions() -> Iterator[Case]:
    numbers = (0.75, 1.5, 2.5, 17.51, 99.9, 127.5, 200.49, 254.6, 255.5, 1e10, -0.5, -3, 2**-140, math.nan)
    for direction, denormals in [*itertools.product(DIRECTIONS, [KEEPS_BOTH]), (UP, 0)]:

        def to_byte(a: int, byte: int, direction: int = direction, denormals: int = denormals) -> int:
            x = read_input(a, 32, denormals)
            rounded = 0 if math.isnan(x) else [round(x), math.ceil(x), math.floor(x), math.trunc(x)][direction]
            return put(0xA1B2C3D4, 8 * (byte & 3), 8, min(max(rounded, 0), 255))

        rows = table(to_byte, [pattern(x, 32) for x in numbers], [0, 5])
        yield set_mode(alu("v_cvt_pk_u8_f32 v4, v8, v12, 0xa1b2c3d4", "v8 v12", "v4", rows), direction, denormals)
    # Each product rounds to a tie in f32, but is no tie.
    singles = [0x3F003E00, 0x3E850B85, 0x3EC4D9C5, 0x3EE5B5E6, 0x3EE00BE0, 0x3F17BF18, 0x3F32E133, 0x3F58F359]
    for kind, most in (("u", 65535), ("i", 32767)):
        ties = [x for x in range(1, 0x3C00) if value(pattern(value(x, 16) * most, 32), 32) % 1 == 0.5]
        near_ties = [pattern((n + 0.5) / most, 32) for n in range(1, most, 2531)]
        for bits, inputs in ((32, singles + near_ties), (16, ties[:8] + ties[-8:])):
            rows = [([x], [round(value(x, bits) * most) * 0x10001]) for x in inputs]
            yield alu(f"v_cvt_pknorm_{kind}16_f{bits} v4, v8, v8", "v8", "v4", rows)
    for name in ("v_cvt_flr_i32_f32", "v_cvt_rpi_i32_f32"):
        yield alu(f"{name} v4, v8", "v8", "v4", [([0x7FC00000], [0x7FFFFFFF]), ([0xFFC00001], [0x80000000])])


def reversed_dpp() -> Iterator[Case]:
    """DPP fetches the second source of a reversed integer subtraction, and before RDNA3 of a reversed shift."""
    counts = [3 * i + 1 for i in range(32)]
    shifts: dict[str, Callable[[int, int], int]] = {
        "v_lshlrev_b32_dpp v4, v12, v8": lambda a, b: b << a % 32,
        "v_lshrrev_b32_dpp v4, v12, v8": lambda a, b: b >> a % 32,
        "v_ashrrev_i32_dpp v4, v12, v8": lambda a, b: signed(b, 32) >> a % 32,
    }
    subtractions: dict[str, tuple[str, ...]] = {
        "v_subrev_nc_u32_dpp v4, v12, v8": ALL,
        "v_subrev_co_ci_u32_dpp v4, vcc_lo, v12, v8, vcc_lo": ALL,
        "v_subrev_nc_u32_e64_dpp v4, v12, v8": GFX11_UP,
        "v_subrev_co_u32_e64_dpp v4, vcc_lo, v12, v8": GFX11_UP,
    }
    generations: list[tuple[str, ...]] = [GFX10, GFX11_UP]
    forms = [(asm, model, targets, targets == GFX10) for asm, model in shifts.items() for targets in generations]
    forms += [(asm, lambda a, b: b - a, targets, True) for asm, targets in subtractions.items()]
    # The lane that each lane fetches from, or None where it gets 0.
    controls: dict[str, list[int | None]] = {
        "row_mirror": [i ^ 15 for i in range(32)],
        "row_shr:1 bound_ctrl:1": [i - 1 if i % 16 else None for i in range(32)],
        f"dpp8:{EIGHT}": [i & ~7 | EIGHT[i % 8] for i in range(32)],
    }
    for (asm, model, targets, swaps), (control, sources) in itertools.product(forms, controls.items()):
        fetched = [0 if lane is None else (LANES if swaps else counts)[lane] for lane in sources]
        results = [model(counts[i], x) if swaps else model(x, LANES[i]) for i, x in enumerate(fetched)]
        name = asm.split()[0].removesuffix("_dpp").removesuffix("_e64")
        case = across(name, f"s_mov_b32 vcc_lo, 0; {asm} {control}", results.__getitem__, counts)
        yield replace(case, targets=targets)
    # A reversed float subtraction fetches its first source, as the manuals say.
    rows: list[Row] = [([pattern(i, 32), pattern(100 * i, 32)], [pattern(100 * i - (i ^ 15), 32)]) for i in range(32)]
    yield Case("v_subrev_f32", "v_subrev_f32_dpp v4, v8, v12 row_mirror", "v8 v12", "v4", rows)


def underflow(bits: int, direction: int, denormals: int) -> Iterator[Case]:
    """A result is flushed if it is below the smallest normal when rounded with an unbounded exponent."""
    normal, one, largest = 1 << FRACTION[bits], pattern(1, bits), pattern(math.inf, bits) - 1

    def model(a: int, b: int, c: int = 1 << bits - 1) -> int:
        x, y, z = (read_input(number, bits, denormals) for number in (a, b, c))
        return fused(x, y, z, bits, direction, flush=True)

    pairs = [(normal, one - 1), (normal + 1, one - 2), (2 * normal - 1, pattern(-0.5, bits)), (largest, one)]
    pairs += [(normal - 1, one + 1), (normal, one)]
    products: list[Row] = [(pair, [model(*pair)]) for pair in pairs]
    sums = table(
        model,
        [normal, normal + 1, largest],
        [pattern(-(2 ** -(FRACTION[bits] + n)), bits) for n in (1, 2, 3)],
        [normal],
    )
    sums += table(model, [largest], [pattern(-1, bits), one - 1], [largest])
    cases = [make_float_case(f"v_mul_f{bits}", bits, "{d}, {a}, {b}", products)]
    cases += [make_float_case(f"v_fma_f{bits}", bits, "{d}, {a}, {b}, {c}", sums)]
    exponents: list[Row] = [([2 * normal - 1], [0]), ([2 * normal], [normal])]
    cases += [make_float_case(f"v_ldexp_f{bits}", bits, "{d}, {a}, -1", exponents)]
    if bits == 16:
        packed: list[Row] = [([a << 16 | normal, b << 16 | one], [r << 16 | normal]) for (a, b), (r,) in products]
        cases += [alu("v_pk_mul_f16 v4, v8, v12", "v8 v12", "v4", packed)]
    if bits < 64:
        exact = [Fraction(value(normal, bits)) * (1 - Fraction(n, 8 * normal)) for n in range(6)]
        rows: list[Row] = [([pattern(float(x), 2 * bits)], [round_exact(x, bits, direction, True)]) for x in exact]
        source = registers("v", 8, bits // 16)
        cases += [alu(f"v_cvt_f{bits}_f{2 * bits} v4, {source}", source, "v4", rows)]
        cases[-1] = replace(cases[-1], rule={"as": "bits", "mask": f"{ones(bits):08x}"})
    yield from (replace(set_mode(case, direction, denormals), targets=RDNA2 + RDNA4) for case in cases)


def output_modifiers() -> Iterator[Case]:
    def make_case(asm: str, pairs: list[tuple[int, int]], direction: int = NEAREST, denormals: int = 0) -> Case:
        source = "v[8:9]" if "f64" in asm else "v8"
        case = set_mode(alu(asm, source, "v4", [([a], [result]) for a, result in pairs]), direction, denormals)
        return replace(case, asm=f"{IEEE_OFF}; {case.asm}")

    # A normal that underflows is flushed before rounding and preserves its sign. A zero loses its sign.
    yield make_case("v_cvt_f32_f64 v4, v[8:9] div:2", [(0x381FFFFFE0000000, 0), (0x3820000000000000, 0x00800000)])
    yield make_case("v_mul_legacy_f32 v4, v8, 1.0 div:2", [(0x80A00000, 1 << 31), (1 << 31, 0)])
    # Opcodes that always flush denormals apply `omod` even where MODE preserves them.
    four, eight = pattern(4, 32), pattern(8, 32)
    for asm, operand, result in [
        ("v_rcp_f32 v4, v8 mul:4", eight, 0.5),
        ("v_sqrt_f32 v4, v8 mul:4", four, 8),
        ("v_log_f32 v4, v8 div:2", eight, 1.5),
        ("v_cos_f32 v4, v8 mul:2", 0, 2),
        ("v_cubema_f32 v4, v8, 0, 0 mul:2", four, 16),
    ]:
        yield make_case(asm, [(operand, pattern(result, 32))], denormals=KEEPS_BOTH)
    yield replace(make_case("v_mad_f32 v4, v8, 1.0, 0 mul:2", [(four, eight)], denormals=KEEPS_BOTH), targets=RDNA1)
    quarter_turn = [(pattern(0.25, 32), pattern(1, 32))]
    yield replace(make_case("v_sin_f32 v4, v8 mul:2", quarter_turn, denormals=KEEPS_BOTH), targets=BEFORE12)
    # Only a transcendental overflows to infinity when rounding toward zero.
    yield make_case("v_rcp_f32 v4, v8 mul:4", [(0x00800000, 0x7F800000)], TOWARD_ZERO)
    yield make_case("v_mul_f32 v4, v8, 1.0 mul:4", [(0x7E800000, 0x7F7FFFFF)], TOWARD_ZERO)
    yield replace(
        make_case("v_rcp_f16 v4, v8 mul:4", [(0x0400, 0x7C00)], TOWARD_ZERO), rule={"as": "f16", "mask": "0000ffff"}
    )


def division_scale(bits: int, denormals: int) -> Iterator[Case]:
    """The result depends on the exponent fields alone. VCC is computed even where a zero operand gives NaN."""
    bias, far, scale = (127, 96, 64) if bits == 32 else (1023, 768, 128)

    def model(of_numerator: bool, numerator: int, denominator: int) -> list[int]:
        n, d = (read_input(x, bits, denormals) for x in (numerator, denominator))
        top, bottom, is_denominator = exponent(numerator, bits), exponent(denominator, bits), not of_numerator or n == d
        if top - bottom >= far:
            vcc, power = True, scale * is_denominator
        elif bottom == 0:
            vcc, power = False, scale
        elif bottom - top >= far:
            vcc, power = True, -scale * is_denominator if bottom >= 2 * bias - 1 else scale * of_numerator
        else:
            vcc, power = False, -scale if bottom >= 2 * bias - 1 else scale * (top <= FRACTION[bits] + 1)
        return [pattern((n if of_numerator else d) * 2.0**power if n and d else math.nan, bits), vcc]

    fields = [0, 7, FRACTION[bits] + 1, FRACTION[bits] + 2, bias - far, bias - far + 1, bias, bias + far, 2 * bias - 1]
    numbers = [0, *(field << FRACTION[bits] | 0x1234 for field in fields)]
    for of_numerator, scaled in ((True, "{a}"), (False, "{b}")):
        rows = [((n, d), model(of_numerator, n, d)) for n in numbers for d in numbers]
        case = make_float_case(f"v_div_scale_f{bits}", bits, f"{{d}}, vcc_lo, {scaled}, {{b}}, {{a}}", list(rows))
        yield set_mode(replace(case, outs=f"{case.outs} vcc"), NEAREST, denormals)


def division_results() -> Iterator[Case]:
    for bits, direction in itertools.product((16, 32, 64), DIRECTIONS):
        # A denormal quotient is not flushed, and one that is not finite counts as an overflow.
        infinity, three = pattern(math.inf, bits), pattern(3, bits)
        rows: list[Row] = [([0x0268, pattern(2, bits), three], [0x0268])]
        for quotient, sign in itertools.product((infinity, infinity + 1), (1, -1)):
            overflow = round_exact(sign * Fraction(2) ** 2000, bits, direction)
            rows.append(([quotient, pattern(sign, bits), three], [overflow]))
        yield set_mode(make_float_case(f"v_div_fixup_f{bits}", bits, "{d}, {a}, {b}, {c}", rows), direction, 0)
    for bits, scale in ((32, 64), (64, 128)):
        # The product overflows unless it is scaled down first.
        a, b = pattern(1.5, bits), pattern(math.inf, bits) - (1 << FRACTION[bits] - 1)
        result = round_exact(Fraction(value(a, bits)) * Fraction(value(b, bits)) / 2**scale, bits)
        case = make_float_case(f"v_div_fmas_f{bits}", bits, "{d}, {a}, {b}, 0", [])
        yield replace(case, ins=f"{case.ins} vcc", rows=[([a, b, 1], [result])])


def modifiers() -> Iterator[Case]:
    """`neg` and `abs` change the top bit of an integer, and `clamp` has no effect on most integer opcodes."""
    top = 1 << 31
    rows = table(lambda a, b: (a ^ top) + (b & ~top), WORDS, WORDS, most=16)
    yield set_bits(alu("v_add_nc_u32 v4, v8, v12", "v8 v12", "v4", rows), encode_vop3(0x125, modifiers=NEG | 2 * ABS))
    rows = table(lambda a, b: put(0, 0, 16, (a ^ 0x8000) + b), WORDS, WORDS, most=16)
    yield set_bits(alu("v_add_nc_u16 v4, v8, v12", "v8 v12", "v4", rows), encode_vop3(0x303, modifiers=NEG))
    rows = table(lambda a, b: a * b & 0xFFFF, [300, *WORDS], [777, 0xFFFF])
    yield set_bits(alu("v_mul_lo_u16 v4, v8, v12", "v8 v12", "v4", rows), encode_vop3(0x305, modifiers=CLAMP))
    rows = table(lambda a, b: join((x * y for x, y in zip(split(a, 16, 2), split(b, 16, 2))), 16), WORDS, WORDS[4:6])
    yield set_bits(alu("v_pk_mul_lo_u16 v4, v8, v12", "v8 v12", "v4", rows), 0x18021908_CC01C004)
    yield set_bits(
        alu("v_min_u32 v4, v8, v12", "v8 v12", "v4", table(min, WORDS, WORDS, most=8)),
        encode_vop3(0x113, modifiers=CLAMP),
    )

    # The modifiers of the third source apply to an accumulator.
    for name, opcode, bits, targets in [
        ("v_fmac_f32", 0x12B, 32, ALL),
        ("v_fmac_f16", 0x136, 16, ALL),
        ("v_fmac_legacy_f32", 0x106, 32, RDNA2 + GFX11),
        ("v_mac_f32", 0x11F, 32, RDNA1),
    ]:
        rows = [([pattern(x, bits) for x in (2, 1, old)], [pattern(2 - abs(old), bits)]) for old in (4, -8)]
        case = replace(alu(f"{name} v4, v8, v12", "v8 v12 v4", "v4", rows), targets=targets)
        yield set_bits(case, encode_vop3(opcode, modifiers=4 * (NEG | ABS)))

    # An inline float in the integer operand of an f16 opcode has the bits of an f16: 2.0, and 1 / (2 pi).
    yield set_bits(alu("v_ldexp_f16 v4, v8, v12", "v8", "v4", [([0x4500], [0x7C00])]), encode_vop3(0x13B, (264, 244)))
    rows = [([x], [x in (0xC500, 0x8001, 0x4500)]) for x in (0xC500, 0x8001, 0x4500, 0, 0x7C00, 0x7E00)]
    for targets, opcode in ((GFX10, 0x8F), (GFX11_UP, 0x7D)):
        case = replace(alu("v_cmp_class_f16 vcc_lo, v8, v12", "v8", "vcc", rows), targets=targets)
        yield set_bits(case, encode_vop3(opcode, (264, 248), destination=106))

    # `v_pack_b32_f16` clamps each half, and `op_sel` moves its low half up. The other two ignore `clamp`.
    case = alu("v_pack_b32_f16 v4, v8, v12", "v8 v12", "v4", [([0x4000, 0xB800], [0x00003C00])])
    yield set_bits(case, encode_vop3(0x311, modifiers=CLAMP))
    yield set_bits(replace(case, rows=[([0x4000, 0xB800], [0x40000000])]), encode_vop3(0x311, modifiers=8 * OP_SEL))
    case = alu("v_cvt_pkrtz_f16_f32 v4, v8, v12", "v8 v12", "v4", [([pattern(2, 32), pattern(-1, 32)], [0xBC004000])])
    yield set_bits(case, encode_vop3(0x12F, modifiers=CLAMP))
    rows = [([0x3C004000, pattern(-3, 32)], [pattern(8, 32)])]
    yield alu("v_dot2_f32_f16 v4, v8, v8, v12 neg_hi:[0,0,1] clamp", "v8 v12", "v4", rows)


def denormals_and_zeros() -> Iterator[Case]:
    # Dot products ignore MODE. RDNA3 flushes bf16 factors and f32 addends, and RDNA4 flushes nothing.
    for (targets, keeps), denormals in itertools.product(((GFX11, False), (RDNA4, True)), (0, KEEPS_BOTH)):
        rows: list[Row] = [([5, 0x4B00, 0], [keeps * pattern(5 * 2**-110, 32)]), ([0, 0, 9], [keeps * 9])]
        cases = [alu("v_dot2_f32_bf16 v4, v8, v12, v16", "v8 v12 v16", "v4", rows)]
        cases += [alu("v_dot2_f32_f16 v4, v8, v12, v16", "v8 v12 v16", "v4", [([1, 0x3C00, 0], [pattern(2**-24, 32)])])]
        yield from (replace(set_mode(case, NEAREST, denormals), targets=targets) for case in cases)
    # The major axis is flushed, and is -0 only when rounding down. Denormals compare as zeros.
    for direction, zero in ((NEAREST, 0), (DOWN, 1 << 31)):
        rows = [([1 << 31, 0, 1 << 31], [zero]), ([0, 0, 0x80000001], [zero]), ([1, 0, 0], [0])]
        yield set_mode(alu("v_cubema_f32 v4, v8, v12, v16", "v8 v12 v16", "v4", rows), direction)
    yield alu("v_cubeid_f32 v4, v8, 0, v12", "v8 v12", "v4", [([9, 0x80000001], [pattern(4, 32)])])
    yield alu("v_cubesc_f32 v4, v8, 0, v12", "v8 v12", "v4", [([9, 0x80000001], [9])])
    for bits in (16, 32, 64):
        rows = [([pattern(x, bits)], [0]) for x in (-3, 2, -0.0)]
        yield set_mode(make_float_case(f"v_fract_f{bits}", bits, "{d}, {a}", rows), DOWN)
    for bits in (16, 32):
        zeros = itertools.product((0, 1 << bits - 1), repeat=3)
        rows = [(three, [sorted(three)[1]]) for three in zeros]
        yield replace(make_float_case(f"v_med3_f{bits}", bits, "{d}, {a}, {b}, {c}", rows), targets=BEFORE12)
    # This segment of 2 / pi is a denormal.
    yield set_mode(make_float_case("v_trig_preop_f64", 64, "{d}, {a}, 20", [([pattern(1, 64)], [0])]), NEAREST, 0)


def cases() -> Iterator[Case]:
    yield from (*mixed_precision(), *conversions(), *reversed_dpp(), *output_modifiers())
    for bits in (16, 32, 64):
        for direction, denormals in ((NEAREST, 0), (NEAREST, KEEPS_INPUTS), (UP, 0), (TOWARD_ZERO, 0)):
            yield from underflow(bits, direction, denormals)
    yield from (case for bits in (32, 64) for mode in (0, KEEPS_BOTH) for case in division_scale(bits, mode))
    yield from (*division_results(), *modifiers(), *denormals_and_zeros())
