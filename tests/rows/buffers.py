"""Buffer descriptors and typed accesses, modelled on the manuals and on measurements.

tests/cli/ has every format of gfx10.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from case import (
    GFX10,
    GFX11,
    GFX11_UP,
    RDNA4,
    WAIT,
    Case,
    Row,
    dwords,
    join,
    noise,
    ones,
    put,
    registers,
    signed,
    split,
    table,
)
from floats import Format, pattern, value
from memory import BUFFER, CELLS, FILL, descriptor

KINDS = ["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", "FLOAT"]
# From gfx11 on, in the order of their numbers. A name gives the widths from the highest bits down.
TEXELS = [
    (widths, kind)
    for widths, kinds in [
        ("8", KINDS[:6]),
        ("16", KINDS),
        ("8_8", KINDS[:6]),
        ("32", KINDS[4:]),
        ("16_16", KINDS),
        ("10_11_11", KINDS[6:]),
        ("11_11_10", KINDS[6:]),
        ("10_10_10_2", KINDS[:2] + KINDS[4:6]),
        ("2_10_10_10", KINDS[:6]),
        ("8_8_8_8", KINDS[:6]),
        ("32_32", KINDS[4:]),
        ("16_16_16_16", KINDS),
        ("32_32_32", KINDS[4:]),
        ("32_32_32_32", KINDS[4:]),
    ]
    for kind in kinds
]


def typed(prefix: str, count: int, d16: str, targets: tuple[str, ...]) -> Iterator[Case]:
    """Signed normalized bytes, and floats where there are three components."""
    bits, first, suffix = 16 if d16 else 32, 16 * ("hi" in d16), f"format{d16}_{'xyzw'[:count]}"
    data = registers("v", 4, (count * bits + 31) // 32)

    def access(op: str, texel_format: int, outs: str, rows: list[Row]) -> Case:
        name, own = f"{prefix}_{op}_{suffix}", prefix == "tbuffer"
        asm = f"{name} {data}, v1, s[20:23], 0 {f'format:{texel_format}' * own} offen"
        # A store on gfx10 depends on the selectors of the components that its format lacks.
        selectors = 0o7654 if op == "load" else 0o7654 & ones(3 * count)
        case = replace(BUFFER, enter=descriptor(22 if own else texel_format, selectors)).case(
            name, asm, data, outs, rows
        )
        return replace(case, targets=targets)

    def loaded(cell: int, old: int) -> list[int]:
        numbers = [pattern(max(signed(byte, 8) / 127, -1), bits) for byte in split(cell, 8, count)]
        return [cell, put(old, first, count * bits, join(numbers, bits))]

    def stored(cell: int, numbers: int) -> int:
        parts = [value(part, bits) for part in split(numbers >> first, bits, count)]
        if count == 3:
            return put(cell, 0, 96, join((pattern(x, 32) for x in parts), 32))
        return put(cell, 0, 8 * count, join((round(min(max(x, -1), 1) * 127) for x in parts), 8))

    bytes4, floats3 = (57, 74) if targets == GFX10 else (43, 60)
    yield access("load", bytes4, data, table(loaded, CELLS, [FILL]))
    numbers = [pattern(x, bits) for x in (0, 1, -1, 0.25, -0.75, 2, -math.inf, 2**-7)]
    texels = [join((numbers * 2)[i : i + 4], bits) for i in range(8)]
    yield access("store", {1: 2, 2: 15, 3: floats3, 4: bytes4}[count], "", table(stored, [FILL], texels))


def short_stores(targets: tuple[str, ...]) -> Iterator[Case]:
    """Components that a store lacks are 0, but on RDNA4 its first, which LLVM relies on to shorten stores."""
    four_words = 75 if targets == GFX10 else 61
    for suffix, data, given in [
        ("x", "v4", [0x20001]),
        ("xy", "v[4:5]", [0x20001, 3]),
        ("d16_xy", "v4", [1, 2]),
        ("d16_hi_x", "v4", [2]),
    ]:
        name, rest = f"buffer_store_format_{suffix}", given[0] if targets == RDNA4 else 0
        rows: list[Row] = [([FILL, 0x3_00020001], [join((given + [rest] * 3)[:4], 32)])]
        case = replace(BUFFER, enter=descriptor(four_words)).case(
            name, f"{name} {data}, v1, s[20:23], 0 offen", "v[4:5]", "", rows
        )
        yield replace(case, targets=targets)


def component(kind: str, bits: int, stored: int) -> int | None:
    """What a load gives. Patterns that a store would not give back are left out."""
    number = signed(stored, bits) if kind[0] == "S" else stored
    if kind == "FLOAT" and bits < 32:
        size = Format(5, min(bits - 5, 10)).value(stored)
        return pattern(size, 32) if 2**-14 <= abs(size) < math.inf else None
    if kind.endswith("NORM"):
        share = number / ones(bits - (kind == "SNORM"))
        return pattern(share, 32) if share >= -1 else None
    if kind == "FLOAT" and not 2**-126 <= abs(value(stored, 32)) < math.inf:
        return None
    return pattern(number, 32) if kind.endswith("SCALED") else number


def texel(number: int) -> Case:
    """Loads by the descriptor's format and by the instruction's, and stores that into the cell's second half."""
    name, kind = TEXELS[number - 1]
    widths = [int(width) for width in reversed(name.split("_"))]
    first, second, suffix = registers("v", 4, len(widths)), registers("v", 8, len(widths)), "xyzw"[: len(widths)]

    def model(cell: int) -> list[int] | None:
        starts = itertools.accumulate([0, *widths])
        parts = [component(kind, bits, cell >> at & ones(bits)) for at, bits in zip(starts, widths)]
        loaded = join((part or 0 for part in parts), 32)
        return None if None in parts else [put(cell, 128, sum(widths), cell), loaded, loaded]

    asm = f"""{descriptor(number)} buffer_load_format_{suffix} {first}, v1, s[20:23], 0 offen; {descriptor()}
        tbuffer_load_format_{suffix} {second}, v1, s[20:23], 0 format:[BUF_FMT_{name}_{kind}] offen; {WAIT};
        {descriptor(number)} buffer_store_format_{suffix} {first}, v1, s[20:23], 0 offen offset:16"""
    rows = table(model, CELLS, most=6)
    return Case(f"buffer_load_format_{suffix}", asm, "cell[0:7]", f"cell[0:7] {first} {second}", rows, targets=GFX11_UP)


@dataclass
class Buffer:
    """A descriptor, and the scalar offset that goes with it. `element` is the size that swizzling interleaves."""

    check: int
    records: int
    stride: int = 0
    element: int = 0
    group: int = 8
    adds_lane: bool = False
    scale: int = 0
    soffset: int = 0
    # The instruction: whether it sets `idxen`, which word of a wide load is checked, and its constant offset.
    indexed: bool = True
    word: int = 0
    offset: int = 4

    def words(self, targets: tuple[str, ...]) -> int:
        swizzle = 2 * bool(self.element) if targets == GFX10 else {0: 0, 4: 1, 16: 3}[self.element]
        last = 22 << 12 | self.scale << 18 | self.group.bit_length() - 4 << 21 | self.adds_lane << 23 | self.check << 28
        return join([8, self.stride << 16 | swizzle << 30, self.records, last | (targets == GFX10) << 24], 32)

    def address(self, targets: tuple[str, ...], index: int, lane: int, offset: int) -> int | None:
        """Of the word that is checked, if it is in range."""
        stride, skip = self.stride * [1, 4, 8, 32][self.scale], 4 * self.word
        adds_lane = self.adds_lane and not (self.indexed and targets == GFX10)
        index = index * self.indexed + lane * adds_lane
        swizzled = self.element and (self.indexed or adds_lane)
        past_record = offset + skip + 4 > stride
        raw = offset + skip + 4 + self.soffset > self.records
        by_soffset = index + self.soffset * (targets == GFX10) >= self.records or past_record
        checks = [index >= self.records or past_record, index >= self.records, not self.records]
        if [*checks, by_soffset if swizzled and stride else raw][self.check]:
            return None
        if not swizzled:
            return 8 + self.soffset + index * stride + offset + skip
        inside, outside = (offset + self.soffset, 0) if targets == RDNA4 else (offset, self.soffset)
        inside, outside = (inside, outside + skip) if self.indexed else (inside + skip, outside)
        tile = (index // self.group * stride + inside // self.element * self.element) * self.group
        return 8 + outside + tile + index % self.group * self.element + inside % self.element

    def case(self, targets: tuple[str, ...]) -> Case:
        """The records are the buffer. The descriptor comes through a lane, so that the translator cannot know it."""
        asm = "".join(f"v_readfirstlane_b32 s{20 + i}, v{20 + i};" for i in range(4))
        name, result = f"buffer_load_{dwords(self.word + 1)}", registers("v", 4, self.word + 1)
        address = "v[8:9], s[20:23], s4 idxen" if self.indexed else "v9, s[20:23], s4"
        asm += f"s_mov_b32 s4, {self.soffset}; {name} {result}, {address} offen offset:{self.offset}; {WAIT};"
        asm += f"global_store_dword v1, v{4 + self.word}, s[2:3]"
        places = [(i * 5 % 12, 4 * (i * 3 % 8)) for i in range(32)]
        # A record's words: ten of the cell, whose first gets the result, the index and offset, and the descriptor.
        ins = [[cell, join(place, 32), self.words(targets)] for cell, place in zip(noise(320, 32), places, strict=True)]
        memory = join((cell | place << 320 | words << 384 for cell, place, words in ins), 512)
        rows: list[Row] = []
        for lane, (values, (index, offset)) in enumerate(zip(ins, places, strict=True)):
            at = self.address(targets, index, lane, offset + self.offset)
            rows.append((values, [put(values[0], 0, 32, 0 if at is None else memory >> 8 * at)]))
        cell = "cell[0:9]"
        return Case(name, asm, f"{cell} v[8:9] v[20:23]", cell, rows, targets=targets)


def descriptors(targets: tuple[str, ...]) -> Iterator[Buffer]:
    yield from (Buffer(0, 9, 24), Buffer(1, 7, 20, soffset=12), Buffer(2, 1, 36), Buffer(2, 0, 36))
    yield from (Buffer(3, 24), Buffer(3, 32, soffset=8), Buffer(1, 30, 12, adds_lane=True))
    yield from (Buffer(3, 10, 28, 4), Buffer(2, 1, 32, 4, 16, adds_lane=True))
    # Measured on RDNA2: the end of a record, `soffset` in a swizzled check, and accesses without an index.
    yield from (Buffer(0, 9, 22), Buffer(0, 9, 24, offset=1), Buffer(3, 14, 32, 4, soffset=8))
    yield from (Buffer(1, 200, 16, 4, indexed=False), Buffer(1, 30, 12, adds_lane=True, indexed=False))
    yield from (Buffer(0, 20, 32, 4, word=1), Buffer(0, 20, 32, 4, adds_lane=True, indexed=False, word=1))
    if targets != GFX10:
        yield from (Buffer(3, 10, 32, 16), Buffer(2, 1, 48, 16, 16, soffset=16))
    if targets == RDNA4:
        yield from (Buffer(0, 9, 3, scale=2), Buffer(1, 9, 5, scale=1), Buffer(1, 11, 1, scale=3))


def of_an_image() -> Case:
    """An access is ignored unless the descriptor's type says that it is a buffer's."""
    asm = "s_bitset1_b32 s23, 31; buffer_store_dword v1, v1, s[20:23], 0 offen; buffer_load_dword v4, v1, s[20:23], 0 offen"
    return BUFFER.case("buffer_load_dword", asm, "", "v4", [([FILL], [FILL, 0])])


def measured_texels() -> Iterator[Case]:
    """Rules of typed accesses that were measured on RDNA1 and RDNA2."""

    def make_case(asm: str, texel_format: int, rows: list[Row], selectors: int = 0o7654, offset: int = 0) -> Case:
        space = replace(BUFFER, enter=descriptor(texel_format, selectors))
        text = f"{asm}, v1, s[20:23], 0 offen offset:{offset}"
        return space.case(asm.split()[0], text, "v[4:7]", "v4" * ("load" in asm), rows)

    def make_store(texel_format: int, bits: int, stores: list[tuple[int, int]], selectors: int = 0o7654) -> Case:
        rows: list[Row] = [([FILL, data], [put(FILL, 0, bits, stored)]) for data, stored in stores]
        return make_case("buffer_store_format_xyzw v[4:7]", texel_format, rows, selectors)

    def join_floats(*numbers: float) -> int:
        return join((pattern(x, 32) for x in numbers), 32)

    # The constant 1 of an invalid format is an integer.
    yield make_case("buffer_load_format_x v4", 0, [([FILL, 7], [FILL, 1])], 1)
    # A misaligned texel, of 16 or of 32 bits, is out of range.
    for texel_format, offset in ((11, 1), (20, 2)):
        yield make_case("buffer_load_format_x v4", texel_format, [([FILL, 7], [FILL, 0])], offset=offset)
        yield make_case("buffer_store_format_x v4", texel_format, [([FILL, 7], [FILL])], offset=offset)
    # 16_USCALED rounds to the nearest finite f16.
    rows: list[Row] = [([x, 0], [x, pattern(min(x, 65504), 16)]) for x in (65535, 32767, 2049)]
    yield make_case("buffer_load_format_d16_x v4", 9, rows)
    # 16_UNORM and 16_SNORM are rounded once to f16. The first two of each would be a tie if rounded to f32 first.
    for texel_format, one, numbers in ((7, 65535, (65455, 65519, 65535, 0)), (8, 32767, (32759, -32759, -32767, 0))):
        rows = [([x & 0xFFFF, 0], [x & 0xFFFF, pattern(x / one, 16)]) for x in numbers]
        yield make_case("buffer_load_format_d16_x v4", texel_format, rows)
    # 16_UNORM rounds the exact product, and two bits of 2_10_10_10_SNORM round a half away from zero.
    yield make_store(7, 16, [(x, round(value(x, 32) * 65535)) for x in (0x3F003E00, 0x3E850B85, 0x3F58F359)], 4)
    halves = [(join_floats(0, 0, 0, x), code << 30) for x, code in ((0.5, 1), (-0.5, 3), (0.49, 0))]
    for targets, texel_format in ((GFX10, 51), (GFX11_UP, 37)):
        yield replace(make_store(texel_format, 32, halves), targets=targets)
    # gfx10 stores 8_USCALED as 8_UNORM, and picks the components of 8_8_UINT and 8_8_8_8_UINT by few selectors.
    yield replace(make_store(3, 8, [(join_floats(0.25), 64), (join_floats(2), 255)], 4), targets=GFX10)
    for texel_format, selectors, stored in [
        (18, 0o1054, [10, 20]),
        (18, 0o7654, [10, 40]),
        (18, 0o4567, [40, 10]),
        (60, 0o7456, [30, 20, 10, 40]),
        (60, 0o4765, [40, 10, 20, 30]),
        (60, 0o1406, [1, 40, 0, 20]),
    ]:
        stores = [(join([10, 20, 30, 40], 32), join(stored, 8))]
        yield replace(make_store(texel_format, 8 * len(stored), stores, selectors), targets=GFX10)


def cases() -> Iterator[Case]:
    yield from (of_an_image(), *measured_texels())
    for targets in (GFX10, GFX11_UP):
        yield from typed("buffer", 1, "_d16_hi", targets)
        for prefix, count, d16 in itertools.product(("buffer", "tbuffer"), range(1, 5), ("", "_d16")):
            yield from typed(prefix, count, d16, targets)
    yield from (case for targets in (GFX10, GFX11, RDNA4) for case in short_stores(targets))
    yield from map(texel, range(1, len(TEXELS) + 1))
    yield from (buffer.case(targets) for targets in (GFX10, GFX11, RDNA4) for buffer in descriptors(targets))
