"""Opcodes and modifiers that reach other lanes or other registers, modelled on the manuals."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from case import ALL, BEFORE12, GFX11_UP, RDNA4, WAIT, Case, Row, join, noise, ones, put, split, table
from floats import pattern

LANES = noise(32, 64)


def relative(name: str, m0: int, source: int, to: int) -> Case:
    """A move from v8 to v12, which M0 moves on by `source` and `to`."""

    def model(low: int, high: int) -> list[int]:
        a, b = split(low, 32, 4), split(high, 32, 4)
        a[source], b[to] = b[to] if "swap" in name else a[source], a[source]
        return [join(a, 32), join(b, 32)]

    # M0 comes through a lane, so that the translator cannot know it.
    asm, places = f"v_readfirstlane_b32 s4, v20; s_mov_b32 m0, s4; {name} v12, v8", "v[8:11] v[12:15]"
    rows = table(lambda a, b, _: model(a, b), noise(128, 8)[:4], noise(128, 8)[4:], [m0])
    return Case(name, asm, f"{places} v20", places, rows)


def across(name: str, asm: str, model: Callable[[int], int], second: Sequence[int] = range(32)) -> Case:
    """v8 has LANES, v12 has `second`, which is as long as the wave, and v4 has 7. The model gives a lane's v4."""
    rows: list[Row] = [([LANES[i], x, 7], [model(i)]) for i, x in enumerate(second)]
    return Case(name, asm, "v8 v12 v4", "v4", rows, wave=len(second))


def masked(mask: int, asm: str) -> str:
    """The mask is for lanes 0 to 31."""
    return f"s_mov_b32 exec_lo, {mask:#x}; {asm}; s_mov_b32 exec_lo, -1"


def moves() -> Iterator[Case]:
    def read(name: str, asm: str, lane: int) -> Case:
        return across(name, f"{asm}; v_mov_b32 v4, s4", lambda _: LANES[lane])

    def write(select: int) -> Case:
        asm = f"s_mov_b32 s4, {select}; " + masked(0, "v_writelane_b32 v4, -2, s4")
        return across("v_writelane_b32", asm, lambda i: -2 if i == select % 32 else 7)

    def permute(name: str, flip: int) -> Case:
        picks = 0x0F1E2D3C_77A5F096
        asm = f"s_mov_b32 s4, {picks & ones(32)}; s_mov_b32 s5, {picks >> 32}; {name} v4, v8, s4, s5"
        return across(name, asm, lambda i: LANES[(i & 16 ^ flip) + split(picks, 4, 16)[i % 16]])

    for mask, first in ((ones(32), 0), (0, 0), (1 << 31, 31), (0xF0F00, 8)):
        yield read("v_readfirstlane_b32", masked(mask, "v_readfirstlane_b32 s4, v8"), first)
    for select in (0, 31, 37):
        asm = f"s_mov_b32 s5, {select}; " + masked(0, "v_readlane_b32 s4, v8, s5")
        yield from (read("v_readlane_b32", asm, select % 32), write(select))
    yield from (permute("v_permlane16_b32", 0), permute("v_permlanex16_b32", 16))
    for m0 in (0, 3):
        yield relative("v_movrels_b32", m0, m0, 0)
        yield relative("v_movreld_b32", m0, 0, m0)
        yield relative("v_movrelsd_b32", m0, m0, m0)
    yield from (relative(name, 0xFC01FC03, 3, 1) for name in ("v_movrelsd_2_b32", "v_swaprel_b32"))


MASK = 0xFFFF7FFD


def active(lane: int) -> bool:
    return bool(lane >= 32 or MASK >> lane & 1)


def permutes(wave: int) -> Iterator[Case]:
    """Lanes 1 and 15 are off."""

    def permute(asm: str, source: Callable[[int], int], second: Sequence[int], from_inactive: int | None) -> Case:
        def model(lane: int) -> int:
            fetched = LANES[source(lane)] if active(source(lane)) or from_inactive is None else from_inactive
            return fetched if active(lane) else 7

        return across(asm.split()[0], masked(MASK, f"{asm}; {WAIT}"), model, second)

    # Only RDNA4's permutes cross the halves of a wave64.
    for targets, span in [(ALL, 32)] if wave == 32 else [(BEFORE12, 32), (RDNA4, 64)]:
        partners = [i // span * span + (5 * i + 3) % span for i in range(wave)]
        addresses = [4 * (lane - 2) + 256 * i + (128 * (i % 2) if span == 32 else 0) for i, lane in enumerate(partners)]
        cases = [
            permute("ds_permute_b32 v4, v12, v8 offset:8", partners.index, addresses, 0),
            permute("ds_bpermute_b32 v4, v12, v8 offset:8", partners.__getitem__, addresses, 0),
            permute("ds_bpermute_fi_b32 v4, v12, v8 offset:8", partners.__getitem__, addresses, None),
        ]
        yield from (replace(case, targets=targets) for case in cases[: 2 if targets == BEFORE12 else 3])

    picks = noise(31, wave)
    for name, flip in (("v_permlane16_var_b32", 0), ("v_permlanex16_var_b32", 16)):
        sources = [(i & 48 ^ flip) + pick % 16 for i, pick in enumerate(picks)]
        for modifier, from_inactive in (("", 7), (" op_sel:[1,0]", None), (" op_sel:[0,1]", 0)):
            yield permute(f"{name} v4, v8, v12{modifier}", sources.__getitem__, picks, from_inactive)
    if wave == 64:
        yield permute("v_permlane64_b32 v4, v8", lambda i: i ^ 32, picks, None)
    else:
        yield across("v_permlane64_b32", "v_permlane64_b32 v4, v8", lambda _: 7)


def swizzle(offset: int, source: Callable[[int], int]) -> Case:
    return across("ds_swizzle_b32", f"ds_swizzle_b32 v4, v8 offset:{offset}; {WAIT}", lambda i: LANES[source(i)])


# A modifier; the lane that each reads, if any; whether it then reads inactive lanes; whether a missing source gives 0
# in place of no write; and which lanes may write.
Fetch = tuple[str, Callable[[int], int | None], bool, bool, int]
EIGHT = [7, 1, 1, 0, 5, 2, 6, 3]
FETCHES: list[Fetch] = [
    ("row_shr:3", lambda i: i - 3 if i % 16 >= 3 else None, False, False, -1),
    ("row_shl:2 bound_ctrl:1", lambda i: i + 2 if i % 16 < 14 else None, False, True, -1),
    ("row_xmask:5 row_mask:0xd bank_mask:0xb fi:1", lambda i: i ^ 5, True, False, 0xF0FF_F0FF_0000_F0FF),
    (f"dpp8:{EIGHT}", lambda i: i & ~7 | EIGHT[i % 8], False, True, -1),
    (f"dpp8:{EIGHT} fi:1", lambda i: i & ~7 | EIGHT[i % 8], True, True, -1),
]


def dpp(wave: int, fetch: Fetch) -> Iterator[Case]:
    """DPP in the forms that RDNA3 added: VOP3, VOP3P and comparisons. The floats are small integers."""
    modifier, source, inactive, zero, writers = fetch
    mask = "vcc" if wave == 64 else "vcc_lo"

    def case(asm: str, spell: Callable[[int], int], model: Callable[[int, int], int], after: str = "") -> Case:
        """The model takes the fetched number, and the lane's own."""

        def result(lane: int) -> int:
            other = source(lane)
            valid = other is not None and (inactive or active(other))
            if not (active(lane) and writers >> lane & 1 and (valid or zero)):
                return 0 if after else 7
            return model(other - 20 if valid and other is not None else 0, lane - 20)

        rows: list[Row] = [([spell(i - 20), 7], [result(i)]) for i in range(wave)]
        text = (
            masked(MASK, asm.format(modifier))
            if "cmpx" not in asm
            else f"s_mov_b32 exec_lo, {MASK}; {asm.format(modifier)}"
        )
        return Case(
            asm.split()[0].replace("_e64", "").removesuffix("_dpp"),
            text + after,
            "v8 v4",
            "v4",
            rows,
            targets=GFX11_UP,
            wave=wave,
        )

    def single(x: float) -> int:
        return pattern(x, 32)

    def halves(x: int) -> int:
        return join([pattern(x, 16), pattern(2 * x, 16)], 16)

    yield case("v_xad_u32_e64_dpp v4, v8, v8, 9 {}", int, lambda x, own: (x ^ own) + 9)
    yield case("v_fma_f32_e64_dpp v4, -|v8|, v8, 0.5 {}", single, lambda x, own: single(-abs(x) * own + 0.5))
    yield case("v_sub_f32_e64_dpp v4, v8, -v8 clamp {}", single, lambda x, own: single(min(max(x + own, 0), 1)))
    yield case(
        "v_add_f16_e64_dpp v4.h, v8.h, v8.h {}", halves, lambda x, own: put(7, 16, 16, pattern(2 * (x + own), 16))
    )
    yield case(
        "v_fma_mix_f32_e64_dpp v4, v8, v8, 0.5 op_sel_hi:[1,1,0] {}", halves, lambda x, own: single(x * own + 0.5)
    )
    yield case("v_dot2_f32_f16_e64_dpp v4, v8, v8, 0.5 {}", halves, lambda x, own: single(5 * x * own + 0.5))
    show = f"; v_cndmask_b32 v4, 0, 1, {mask}"
    yield case(f"v_cmp_lt_i32_dpp {mask}, v8, v8 {{}}", int, lambda x, own: x < own, show)
    yield case(f"v_cmp_gt_f32_e64_dpp {mask}, |v8|, v8 {{}}", single, lambda x, own: abs(x) > own, show)
    restore = (
        "; s_mov_b64 vcc, exec; s_mov_b64 exec, -1"
        if wave == 64
        else "; s_mov_b32 vcc_lo, exec_lo; s_mov_b32 exec_lo, -1"
    )
    yield case("v_cmpx_ne_i32_dpp v8, v8 {}", int, lambda x, own: x != own, restore + show)


def cases() -> Iterator[Case]:
    yield from (*moves(), *permutes(32), *permutes(64))
    yield swizzle(0x8000 | 0b00_10_11_01, lambda i: i & ~3 | [1, 3, 2, 0][i & 3])
    yield swizzle(0x1D | 2 << 5 | 0x11 << 10, lambda i: (i & 0x1D | 2) ^ 0x11)
    for i, fetch in enumerate(FETCHES):
        yield from dpp(64 if i == 2 else 32, fetch)
