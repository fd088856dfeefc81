"""Other forms of the recorded opcodes, which the manuals say give the same results: scalar, dual and on halves."""

import re
from collections.abc import Iterator
from dataclasses import replace

from case import GFX11_UP, RDNA3, RDNA4, Case, Row, join, put
from recorded import recordings

JUNK = 0x4A3B5C2D
CONDITIONS = ["lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt"]
ARITHMETIC = ["add", "sub", "mul", "fmac", "min", "max", "ceil", "floor", "trunc", "rndne"]
CONVERSIONS = ["f32_i32", "f32_u32", "i32_f32", "u32_f32", "f16_f32", "f32_f16", "pk_rtz_f16_f32"]
DUALS = ["fmac", "fmaak", "fmamk", "mul", "add", "sub", "subrev", "mul_dx9_zero", "max", "min"]


def twin(case: Case, asm: str, ins: str, outs: str, rows: list[Row]) -> Case:
    """The result is no longer masked, since all of its register is known."""
    rule = {key: value for key, value in case.rule.items() if key != "mask"}
    targets = tuple(target for target in GFX11_UP if target in case.targets)
    name = re.sub("_e32$|_e64$", "", asm.split()[0])
    return replace(
        case, mnemonic=name, asm=asm, ins=ins, outs=outs, rows=rows, rule=rule, targets=targets, spellings={}
    )


def with_old_result(case: Case) -> Case:
    """v4 is an input, if it was none."""
    if "v4" in case.ins.split():
        return case
    return replace(case, ins=f"{case.ins} v4", rows=[([*ins, JUNK], outs) for ins, outs in case.rows])


def in_scalars(name: str, prefix: str = "s_") -> Case:
    """A 16-bit result clears the register's high half, and no lane need be active."""
    case = with_old_result(recordings()[f"v_{name}"])
    operands, ins, outs = (
        re.sub(r"\bv(\d+)(\.l)?", r"s\1", text).replace("vcc_lo, ", "").replace("vcc", "scc")
        for text in (case.asm.split(" ", 1)[1], case.ins, case.outs)
    )
    mask = int(str(case.rule.get("mask", "ffffffff")), 16)
    rows: list[Row] = [(values, [result & mask]) for values, (result,) in case.rows]
    asm = f"{prefix}{name} {operands}"
    return replace(twin(case, asm, ins, outs, rows), asm=f"s_mov_b32 exec_lo, 0; {asm}", scalar=True)


def scalars() -> Iterator[Case]:
    for kind in ("f16", "f32"):
        yield from (in_scalars(f"{op}_{kind}") for op in ARITHMETIC + [f"cmp_{test}" for test in CONDITIONS])
        yield from (in_scalars(f"{op}_{kind}", "v_s_") for op in ("log", "rcp", "rsq", "sqrt"))
    yield from map(in_scalars, ["fmaak_f32", "fmamk_f32", *(f"cvt_{types}" for types in CONVERSIONS)])
    yield in_scalars("exp_f32", "v_s_")
    low = in_scalars("cvt_f32_f16")
    rows: list[Row] = [([join([JUNK, x], 16), old], outs) for (x, old), outs in low.rows]
    yield twin(low, "s_cvt_hi_f32_f16 s4, s8", low.ins, low.outs, rows)


def duals(case: Case, first: bool = True) -> Iterator[Case]:
    """An opcode from v8 to v4, in each half, beside a move that overwrites its source with its old destination."""
    case = with_old_result(case)
    own = re.sub(r"^v_(\w+?)(_e32)? ", r"v_dual_\1 ", case.asm).replace("v8", "v9").removesuffix(", vcc_lo")
    ins, old = case.ins.replace("v8", "v9"), case.ins.split().index("v4")
    rows: list[Row] = [(values, [*outs, values[old]]) for values, outs in case.rows]
    for asm in [f"v_dual_mov_b32 v9, v4 :: {own}"] + [f"{own} :: v_dual_mov_b32 v9, v4"] * first:
        yield replace(twin(case, own, ins, "v4 v9", rows), asm=asm)


def on_halves(case: Case, long: bool) -> Case:
    """Operands take the high and the low half in turn, and the rest of the destination stays as it is."""
    case = with_old_result(case) if "v4.l" in case.asm else case
    named = re.findall(r"(v\d+)\.l", case.asm)
    high = {register for i, register in enumerate(named) if i % 2 == long or len(named) == 1}
    asm = re.sub(r"(v\d+)\.l", lambda found: f"{found[1]}.{'lh'[found[1] in high]}", case.asm)
    places, rows = case.ins.split(), []
    for ins, outs in case.rows[::4]:
        moved = [join([JUNK, x], 16) if place in high else x for place, x in zip(places, ins, strict=True)]
        kept = [put(moved[places.index("v4")], 16 * ("v4" in high), 16, outs[0])] if "v4" in named else outs
        rows.append((moved, kept))
    result = twin(case, asm.replace("_e32", "_e64") if long else asm, case.ins, case.outs, list(rows))
    return replace(result, targets=tuple(target for target in RDNA3 + RDNA4 if target in result.targets))


def cases() -> Iterator[Case]:
    yield from scalars()
    for name in [f"{op}_f32" for op in DUALS] + ["mov_b32", "cndmask_b32"]:
        yield from duals(recordings()[f"v_{name}"])
    for name in ("add_nc_u32", "lshlrev_b32", "and_b32"):
        yield from duals(recordings()[f"v_{name}"], first=False)
    for name, case in recordings().items():
        # Comparisons differ only in their condition.
        if ".l" in case.asm and not re.match("v_cmpx?_(?!lt|class)", name):
            yield from (on_halves(case, long) for long in (False, True) if not (long and "k_f16" in name))
