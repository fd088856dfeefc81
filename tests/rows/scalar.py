"""Scalar ALU opcodes that have no recorded results, modelled on the manual."""

import operator
from collections.abc import Callable, Iterator

from case import GFX10, RDNA3, RDNA4, RDNA35, Case, Row, edges, join, noise, ones, registers, split, table

MASKS: dict[str, Callable[[int, int], int]] = {
    "and": lambda s, e: s & e,
    "or": lambda s, e: s | e,
    "xor": lambda s, e: s ^ e,
    "nand": lambda s, e: ~(s & e),
    "nor": lambda s, e: ~(s | e),
    "xnor": lambda s, e: ~(s ^ e),
    "andn1": lambda s, e: ~s & e,
    "andn2": lambda s, e: s & ~e,
    "orn1": lambda s, e: ~s | e,
    "orn2": lambda s, e: s | ~e,
}


def sign_run(value: int, bits: int) -> int:
    """How many bits from the top equal the sign, or -1 if all do."""
    return next((i for i in range(1, bits) if value >> bits - 1 - i & 1 != value >> bits - 1), -1)


def exec_mask(op: str, form: str, bits: int) -> Case:
    def model(source: int, old: int) -> list[int]:
        new = MASKS[op](source, old) & ones(bits)
        return [old if form == "saveexec" else new, int(new != 0), *split(new, 32, bits // 32)]

    name, result, source = f"s_{op}_{form}_b{bits}", registers("s", 4, bits // 32), registers("s", 8, bits // 32)
    mask = "exec_lo exec_hi" if bits == 64 else "exec_lo"
    values = [0, ones(bits), 1 << bits - 1, edges(bits)[-1]]
    rows: list[Row] = [([s, *split(e, 32, bits // 32)], model(s, e)) for s in values for e in values]
    return Case(name, f"{name} {result}, {source}", f"{source} {mask}", f"{result} scc {mask}", rows, True, wave=bits)


def unary(name: str, bits: int, result: str, model: Callable[[int], int]) -> Case:
    """An opcode that leaves SCC alone."""
    source = registers("s", 8, bits // 32)
    rows = table(lambda a, scc: [model(a), scc], [*edges(bits), ones(bits) - 1, ones(bits) << 9 & ones(bits)], [0, 1])
    return Case(name, f"{name} {result}, {source}", f"{source} scc", f"{result} scc", rows, True)


def relative(name: str, size: int, source: Callable[[int], int], to: Callable[[int], int], m0: list[int]) -> Case:
    """A move from s16 to s24, each moved on by its own part of M0."""
    before = noise(32, 16)

    def model(index: int, _: int) -> int:
        file = list(before)
        file[8 + to(index) : 8 + to(index) + size] = before[source(index) : source(index) + size]
        return join(file[8:], 32)

    asm = f"{name} {registers('s', 24, size)}, {registers('s', 16, size)}"
    return Case(name, asm, "m0 s[16:31]", "s[24:31]", table(model, m0, [join(before, 32)]), True)


def whole_quads(mask: int) -> list[int]:
    return [join((15 if quad else 0 for quad in split(mask, 4, 16)), 4), int(mask != 0)]


def cases() -> Iterator[Case]:
    yield from (exec_mask(op, "saveexec", 64) for op in MASKS)
    yield from (exec_mask(op, "wrexec", bits) for op in ("andn1", "andn2") for bits in (32, 64))
    yield unary("s_bitreplicate_b64_b32", 32, "s[4:5]", lambda a: join((3 * bit for bit in split(a, 1, 32)), 2))
    yield unary("s_ff0_i32_b32", 32, "s4", lambda a: next((i for i in range(32) if not a >> i & 1), -1))
    yield unary("s_ff0_i32_b64", 64, "s4", lambda a: next((i for i in range(64) if not a >> i & 1), -1))
    yield unary("s_flbit_i32", 32, "s4", lambda a: sign_run(a, 32))
    yield unary("s_flbit_i32_i64", 64, "s4", lambda a: sign_run(a, 64))
    yield Case("s_wqm_b64", "s_wqm_b64 s[4:5], s[8:9]", "s[8:9]", "s[4:5] scc", table(whole_quads, edges(64)), True)
    for size, indices in ((1, [0, 1, 7]), (2, [0, 2, 6])):
        yield relative(f"s_movrels_b{32 * size}", size, lambda m0: m0, lambda _: 0, indices)
        yield relative(f"s_movreld_b{32 * size}", size, lambda _: 0, lambda m0: m0, indices)
    # A pair's index is even, whatever M0 says.
    yield relative("s_movrels_b64", 2, lambda m0: m0 & ~1, lambda _: 0, [1, 5])
    yield relative("s_movreld_b64", 2, lambda _: 0, lambda m0: m0 & ~1, [1, 5])
    # SCC says that the first was picked, which in a tie changed with RDNA3.5.
    for name in ("s_max_i32", "s_max_u32"):
        for targets, tie in ((GFX10 + RDNA3, 0), (RDNA35 + RDNA4, 1)):
            yield Case(name, f"{name} s4, s8, 3", "s8", "s4 scc", [([2], [3, 0]), ([3], [3, tie])], True, targets)
    for op, model in (("add_nc", operator.add), ("sub_nc", operator.sub), ("mul", operator.mul)):
        rows: list[Row] = [([a, b, a & 1], [model(a, b), a & 1]) for a in edges(64) for b in edges(64)[1::2]]
        yield Case(
            f"s_{op}_u64", f"s_{op}_u64 s[4:5], s[8:9], s[12:13]", "s[8:9] s[12:13] scc", "s[4:5] scc", rows, True
        )
    both = [0, 7, 7 << 16, 0xFC02FC05]
    yield relative("s_movrelsd_2_b32", 1, lambda m0: m0 & 1023, lambda m0: m0 >> 16 & 1023, both)
