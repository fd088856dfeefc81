"""Minima, maxima and medians of floats, with signalling NaNs and both zeros, modelled on the RDNA3.5 and RDNA4 manuals."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from case import ALL, GFX11, RDNA4, Case, join, registers, table
from floats import pattern, signalling, value
from forms import duals

Pick = Callable[[int, int], int]


def pick(greater: bool, nans: str, bits: int, a: int, b: int) -> int:
    """`nans` says which of them win: "all", "none", or as in the IEEE mode before RDNA4, the "signalling"."""
    x, y = value(a, bits), value(b, bits)
    wins = nans == "all" or nans == "signalling" and signalling(bits) in (a, b)
    if math.isnan(x) or math.isnan(y):
        return pattern(math.nan, bits) if wins or math.isnan(x) and math.isnan(y) else b if math.isnan(x) else a
    return a if ((x, math.copysign(1, x)) > (y, math.copysign(1, y))) == greater else b


def values(bits: int) -> list[int]:
    return [pattern(x, bits) for x in (0.0, -0.0, 1, -2, -math.inf, math.nan)] + [1, signalling(bits)]


def case(name: str, bits: int, model: Callable[..., int], targets: tuple[str, ...], count: int = 2) -> Case:
    scalar = name[0] == "s"
    result, *sources = (registers(name[0], 4 + 4 * i, max(bits // 32, 1)) for i in range(1 + count))
    rows = table(model, *[values(bits)] * count, most=32 * count)
    asm, rule = f"{name} {result}, {', '.join(sources)}", {"as": f"f{bits}"}
    masked = rule | {"mask": "0000ffff"} if bits == 16 and not scalar else rule
    return Case(name, asm, " ".join(sources), result, rows, scalar, targets, rule=dict(masked))


def nested(inner: Pick, outer: Pick, a: int, b: int, c: int) -> int:
    return outer(inner(a, b), c)


def median(bits: int, *three: int) -> int:
    """As measured, -0 sorts below +0."""
    least = partial(pick, False, "none", bits)
    if any(math.isnan(value(x, bits)) for x in three):
        return nested(least, least, *three)
    return sorted(three, key=lambda x: (value(x, bits), math.copysign(1, value(x, bits))))[1]


def family(nans: str, spell: str, pair: str, targets: tuple[str, ...]) -> Iterator[Case]:
    """`spell` makes a name of "min" or "max" and of "3" or nothing, and `pair` makes one of both."""
    for op, other in (("min", "max"), ("max", "min")):
        two, three = spell.format(op, ""), spell.format(op, 3)
        for bits in (16, 32, 64):
            own, opposite = (partial(pick, name == "max", nans, bits) for name in (op, other))
            yield (plain := case(f"v_{two}_f{bits}", bits, own, targets))
            if bits == 32 and nans != "all":
                yield from duals(plain)
            if bits < 64:
                yield case(f"s_{two}_f{bits}", bits, own, targets)
                yield case(f"v_{three}_f{bits}", bits, partial(nested, own, own), targets, 3)
                yield case(f"v_{pair.format(op, other)}_f{bits}", bits, partial(nested, own, opposite), targets, 3)
        half = case(f"v_pk_{two}_f16", 16, partial(pick, op == "max", nans, 16), targets)
        paired = [
            ([join(x, 16) for x in zip(low[0], high[0], strict=True)], [join([*low[1], *high[1]], 16)])
            for low, high in zip(half.rows, reversed(half.rows), strict=True)
        ]
        yield replace(half, rows=list(paired), rule={"as": "f16"})


def unflushed(name: str, bits: int) -> Case:
    """Where MODE flushes only results, a denormal still comes out."""
    plain = case(f"v_{name}_f{bits}", bits, partial(pick, name == "max", "none", bits), ALL)
    rows = [row for row in plain.rows if 1 in row[0] and signalling(bits) not in row[0]]
    return replace(plain, asm=f"s_denorm_mode 5; {plain.asm}", rows=rows)


def cases() -> Iterator[Case]:
    yield from (unflushed(name, bits) for name in ("min", "max") for bits in (16, 32, 64))
    yield from family("signalling", "{}{}", "{}{}", GFX11)
    yield from family("none", "{}{}_num", "{}{}_num", RDNA4)
    yield from family("all", "{}imum{}", "{}imum{}imum", RDNA4)
    yield from (case(f"v_med3_num_f{bits}", bits, partial(median, bits), RDNA4, 3) for bits in (16, 32))
