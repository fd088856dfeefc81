"""Atomics in each space, modelled on the manuals."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import extremes
from case import (
    GFX10,
    GFX11,
    RDNA1,
    RDNA2,
    RDNA4,
    Case,
    Row,
    edges,
    join,
    noise,
    ones,
    put,
    registers,
    signed,
    split,
    table,
)
from floats import FORMATS, float_edges, flushed, pattern, value
from memory import (
    BUFFER,
    BUFFER_SCRATCH,
    CELL,
    FILL,
    FLAT,
    FLAT_BESIDE_SCRATCH,
    FLAT_LDS,
    FLAT_SCRATCH,
    GLOBAL,
    LDS,
    SCALAR_SPACES,
    Space,
    at_the_end,
    scalar_access,
)

SPACES = (GLOBAL, FLAT, FLAT_LDS, BUFFER)


def extreme(pick: Callable[[float, float], float], old: int, data: int, bits: int) -> int | None:
    """The manual does not say how NaNs are handled, or which zero is the greater."""
    a, b = value(old, bits), value(data, bits)
    return None if math.isnan(a) or math.isnan(b) or (a == b and old != data) else pattern(pick(a, b), bits)


# What memory becomes, from what it was, the two data operands and the width.
ATOMICS: dict[str, Callable[[int, int, int, int], int | None]] = {
    "swap": lambda m, a, b, n: a,
    "add": lambda m, a, b, n: m + a,
    "sub": lambda m, a, b, n: m - a,
    "smin": lambda m, a, b, n: min(signed(m, n), signed(a, n)),
    "smax": lambda m, a, b, n: max(signed(m, n), signed(a, n)),
    "umin": lambda m, a, b, n: min(m, a),
    "umax": lambda m, a, b, n: max(m, a),
    "and": lambda m, a, b, n: m & a,
    "or": lambda m, a, b, n: m | a,
    "xor": lambda m, a, b, n: m ^ a,
    "inc": lambda m, a, b, n: 0 if m >= a else m + 1,
    "dec": lambda m, a, b, n: a if m == 0 or m > a else m - 1,
    "cmpswap": lambda m, a, b, n: a if m == b else m,
    "fcmpswap": lambda m, a, b, n: a if value(m, n) == value(b, n) else m,
    "fmin": lambda m, a, b, n: extreme(min, m, a, n),
    "fmax": lambda m, a, b, n: extreme(max, m, a, n),
    "csub": lambda m, a, b, n: max(m - a, 0),
    "cond_sub": lambda m, a, b, n: m - a if m >= a else m,
    "rsub": lambda m, a, b, n: a - m,
    "mskor": lambda m, a, b, n: m & ~a | b,
    "cmpst": lambda m, a, b, n: b if m == a else m,
    "fcmpst": lambda m, a, b, n: b if value(m, n) == value(a, n) else m,
    "fadd": lambda m, a, b, n: pattern(value(m, n) + value(a, n), n),
    "wrap": lambda m, a, b, n: m - a if m >= a else m + b,
    # RDNA2's manual only names this one. RDNA3's has it: a word whose top bit is set is written without that bit.
    "condxchg": lambda m, a, b, n: join(
        (new & ones(31) if new >> 31 else old for old, new in zip(split(m, 32, 2), split(a, 32, 2), strict=True)), 32
    ),
}
INTEGER_ATOMICS = list(ATOMICS)[:13]
LDS_ATOMICS = {
    **{f"{op}_u": op for op in ("add", "sub", "rsub", "inc", "dec")},
    **{f"{op}_b": op for op in ("and", "or", "xor", "mskor", "cmpst")},
    **{f"{op}_{kind}": prefix + op for op in ("min", "max") for kind, prefix in ("is", "uu", "ff")},
    "cmpst_f": "fcmpst",
    "add_f": "fadd",
    "cmpstore_b": "cmpswap",
    "cmpstore_f": "fcmpswap",
}


def updates(op: str, bits: int, few: bool = False) -> Iterator[tuple[int, int, int, int, int]]:
    """The cell, whose upper half is worked on, both operands, the cell afterwards, and the value that was replaced."""
    values = float_edges(bits) if op[0] == "f" else edges(bits)
    values = [values[i] for i in (0, 1, 3, 4, 6)] if few else values
    values = [v for i, v in enumerate(values) if op[0] != "f" or i not in (2, 3, 5, 10)]  # Fewer pairs of floats.
    for old in values:
        for operand in values:
            other = noise(bits, 1)[0]
            a, b = (other, operand) if op.endswith("cmpswap") else (operand, other)
            if (new := ATOMICS[op](old, a, b, bits)) is not None:
                yield put(FILL, 64, bits, old), a, b, put(FILL, 64, bits, new), old


def atomic(space: Space, op: str, bits: int, returns: bool, spelling: str = "") -> Case:
    name, count = f"{space.prefix}_atomic_{spelling or op}{'_x2' * (bits == 64)}", bits // 32
    result, data = registers("v", 8, count), registers("v", 8, count * (2 if "cmp" in op else 1))
    asm = f"{name} {(space.returning if returns else space.store).format(r=result, d=data)} offset:8{' glc' * returns}"
    rows: list[Row] = [([c, a | b << bits], [new, old if returns else a]) for c, a, b, new, old in updates(op, bits)]
    return space.case(name, asm, "v[8:11]", result, rows)


def lds_atomic(name: str, op: str, bits: int) -> Case:
    result, first, second = (registers("v", at, bits // 32) for at in (4, 8, 12))
    data = f"{first}, {second}" if "cmp" in op or op in ("mskor", "wrap") else first
    rows: list[Row]
    if "src2" in name:
        # As the Vega manual has it, the operand is in LDS too, at a signed offset in words.
        rows = [([put(c, 0, bits, a)], [put(new, 0, bits, a)]) for c, a, _, new, _ in updates(op, bits)]
        # With the offset's top bit, it is in the top of the address register.
        above, offset = (0, -2 & 0x7FFF) if bits == 32 else (-2 << 17, 0x8000)
        case = LDS.case(name, f"v_add_nc_u32 v21, {above + 8}, v20; {name} v21 offset:{offset}", "", "", rows)
    else:
        returns = "rtn" in name
        rows = [([c, a, b], [new, old][: 1 + returns]) for c, a, b, new, old in updates(op, bits)]
        asm = f"{name} {f'{result}, ' * returns}v20, {data} offset:8"
        case = LDS.case(name, asm, f"{first} {second}", result * returns, rows)
    return replace(case, rule={"as": "f32"}) if op == "fadd" else case


def lds() -> Iterator[Case]:
    for bits in (32, 64):
        for spelling, op in LDS_ATOMICS.items():
            stem, kind = spelling.split("_")
            forms = ["", "_rtn"] + ["_src2"] * (stem not in ("mskor", "cmpst", "cmpstore"))
            if (op, bits) != ("fadd", 64):
                yield from (lds_atomic(f"ds_{stem}{form}_{kind}{bits}", op, bits) for form in forms)
        yield from (lds_atomic(f"ds_{stem}_b{bits}", "swap", bits) for stem in ("wrxchg_rtn", "write_src2"))
    yield from (lds_atomic("ds_wrap_rtn_b32", "wrap", 32), lds_atomic("ds_condxchg32_rtn_b64", "condxchg", 64))
    for stem, op in (("cond_sub", "cond_sub"), ("sub_clamp", "csub")):
        yield from (lds_atomic(f"ds_{stem}{form}_u32", op, 32) for form in ("", "_rtn"))


def floating(
    space: Space, op: str, kind: str, model: Callable[[int, int], int | None], values: list[int]
) -> Iterator[Case]:
    """An atomic of two operands whose cell holds nothing else, so that all of it compares as floats."""
    count = 2 if kind == "f64" else 1
    result, data = registers("v", 4, count), registers("v", 8, count)
    rows = table(lambda old, a: None if (new := model(old, a)) is None else [new, old], values, values)
    if space is LDS:
        name = f"ds_{op}_{kind}"
        yield replace(
            space.case(name, f"{name} v20, {data}", data, "", [(i, o[:1]) for i, o in rows]), rule={"as": kind}
        )
        name = f"ds_{op}_rtn_{kind}"
        case = space.case(name, f"{name} {result}, v20, {data}", data, result, rows)
    else:
        name = f"{space.prefix}_atomic_{op}_{kind}"
        case = space.case(name, f"{name} {space.returning.format(r=data, d=data)} glc", data, data, rows)
    yield replace(case, rule={"as": kind})


def add_flushing(old: int, a: int) -> int:
    """RDNA3's caches flush the operands, but not the sum."""
    return pattern(value(flushed(old, 32), 32) + value(flushed(a, 32), 32), 32)


def add_halves(kind: str, old: int, a: int) -> int:
    form = FORMATS[kind]
    return join((form.pattern(form.value(x) + form.value(y)) for x, y in zip(split(old, 16, 2), split(a, 16, 2))), 16)


def floats() -> Iterator[Case]:
    """The float atomics of RDNA3 and RDNA4, whose manuals say what becomes of NaNs, zeros and denormals."""
    singles = [x for i, x in enumerate(float_edges(32)) if i not in (0, 4, 7)]
    for space in (*SPACES, LDS, FLAT_SCRATCH):
        batches: list[tuple[tuple[str, ...], Iterator[Case]]] = [
            (RDNA4, floating(space, "add", "f32", lambda old, a: pattern(value(old, 32) + value(a, 32), 32), singles))
        ]
        if space in (GLOBAL, FLAT, BUFFER):
            cancelling = [pattern(x * 2**-126, 32) for x in (1.5, -1, 0.5)]
            batches += [(GFX11, floating(space, "add", "f32", add_flushing, xs)) for xs in (singles, cancelling)]
        for kind in ("f16", "bf16"):
            form = FORMATS[kind]
            numbers = [
                0,
                1,
                form.first_special - 1,
                *map(form.pattern, (1, 2**-form.fraction / 2, -math.pi, -math.inf)),
            ]
            pairs = [join(pair, 16) for pair in zip(numbers, numbers[3:] + numbers[:3], strict=True)]
            batches += [(RDNA4, floating(space, "pk_add", kind, partial(add_halves, kind), pairs))]
        for op in ("min", "max"):
            for bits in (32, 64) if space is LDS else (32,):
                for targets, suffix, nans in ((GFX11, "", "signalling"), (RDNA4, "_num", "none")):
                    model = partial(extremes.pick, op == "max", nans, bits)
                    batches += [(targets, floating(space, op + suffix, f"f{bits}", model, extremes.values(bits)))]
        yield from (replace(case, targets=targets) for targets, batch in batches for case in batch)


def on_scratch(op: str, bits: int) -> Iterator[Case]:
    targets = RDNA2 if op[0] == "f" else RDNA2 + RDNA4
    for space in (FLAT_SCRATCH, FLAT_BESIDE_SCRATCH):
        yield replace(atomic(space, op, bits, True), targets=targets)
    yield replace(atomic(BUFFER_SCRATCH, op, bits, True), targets=RDNA2)


def flushing_lds() -> Iterator[Case]:
    """As measured on RDNA2 with denormals flushed, a maximum stores its operand flushed, and a swap stores it as is."""
    for name, operands, stored in (("ds_max_f32", "v8", 0), ("ds_cmpst_f32", "v12, v8", 5)):
        rows: list[Row] = [([1 << 31, 5, 0], [stored])]
        yield replace(LDS.case(name, f"{name} v20, {operands}", "v8 v12", "", rows), targets=GFX10, flush=True)


def last_lane_at_the_end(op: str, bits: int) -> Iterator[Case]:
    """A buffer that ends with the last lane's operand, and one that is a byte shorter, where that lane gets 0."""
    case = atomic(BUFFER, op, bits, True)
    rows, end = case.rows[:32], 31 * case.stride + 8 + bits // 8
    outside = (rows[31][0], [rows[31][0][0], 0])
    for size, last in ((end, rows[31]), (end - 1, outside)):
        yield replace(case, asm=case.asm.replace("s22, 0x100000", f"s22, {size}"), rows=[*rows[:31], last])


def scalar(prefix: str, op: str, bits: int) -> Case:
    rows: list[Row] = [([c, a | b << bits], [new, old | b << bits]) for c, a, b, new, old in updates(op, bits, True)]
    data = registers("s", 32, bits // 32 * (2 if op == "cmpswap" else 1))
    return replace(scalar_access(f"{prefix}_atomic_{op}{'_x2' * (bits == 64)}", data, 8, CELL, rows), targets=RDNA1)


def cases() -> Iterator[Case]:
    for op in (*INTEGER_ATOMICS, "fcmpswap", "fmin", "fmax"):
        for bits in (32, 64):
            yield from (*(atomic(space, op, bits, True) for space in SPACES), atomic(GLOBAL, op, bits, False))
            yield from on_scratch(op, bits)
    yield from (atomic(space, "csub", 32, True) for space in (GLOBAL, BUFFER))
    yield from (atomic(space, "csub", 32, True, "sub_clamp_u32") for space in (FLAT, FLAT_LDS))
    yield from (atomic(space, "cond_sub", 32, True, "cond_sub_u32") for space in SPACES)
    yield from (*lds(), *floats(), *flushing_lds())
    for op, bits in itertools.product(("add", "cmpswap"), (32, 64)):
        yield from last_lane_at_the_end(op, bits)
        case = scalar("s_buffer", op, bits)
        yield from at_the_end(
            case, 8 + bits // 8, [([c, data], [c, data >> bits << bits]) for (c, data), _ in case.rows[:4]]
        )
    yield from (scalar(prefix, op, bits) for prefix in SCALAR_SPACES for op in INTEGER_ATOMICS for bits in (32, 64))
