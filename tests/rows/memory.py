"""Loads and stores in each space, modelled on the manual. A row's cell is the memory that it works on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from case import (
    GFX10,
    GFX11,
    GFX11_UP,
    RDNA2,
    RDNA4,
    WAIT,
    Case,
    Row,
    dwords,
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
from lanes import LANES, across, masked

CELL = "cell[0:3]"
CELLS = [0, ones(128), join([0x80] * 16, 8), join([0x7F] * 16, 8), join([0x8000, 0x7FFF] * 4, 16), *noise(128, 11)]
FILL = noise(128, 12)[-1]
DATA = [0, ones(128), *noise(128, 14)[12:]]


def descriptor(texel_format: int = 22, selectors: int = 0o7654) -> str:
    """In s[20:23]: all of memory, as bytes. The default `selectors` leave the components in order."""
    last = selectors | texel_format << 12 | 3 << 28
    return f"s_mov_b64 s[20:21], 0; s_mov_b32 s22, 0x100000; s_mov_b32 s23, {last:#x} | RESOURCE_LEVEL;"


@dataclass
class Space:
    """How an access is spelled, and the code that brings the cell into the space and back."""

    prefix: str
    load: str
    store: str
    returning: str = ""
    enter: str = ""
    leave: str = ""
    lds: int = 0

    def case(self, name: str, asm: str, ins: str, outs: str, rows: list[Row]) -> Case:
        asm, private = f"{self.enter} {asm}; {WAIT}; {self.leave}", "scratch" in self.enter
        return Case(name, asm, f"{CELL} {ins}", f"{CELL} {outs}", rows, lds=self.lds, scratch=private)


FETCH = f"global_load_dwordx4 v[24:27], v1, s[2:3]; v_lshlrev_b32 v20, 4, v0; {WAIT};"
PUT_BACK = f"; {WAIT}; global_store_dwordx4 v1, v[24:27], s[2:3]"
TO_LDS, FROM_LDS = f"{FETCH} ds_write_b128 v20, v[24:27]; {WAIT};", f"ds_read_b128 v[24:27], v20 {PUT_BACK}"
GLOBAL = Space("global", "{r}, v1, s[2:3]", "v1, {d}, s[2:3]", "{r}, v1, {d}, s[2:3]")
FLAT = Space("flat", "{r}, v[20:21]", "v[20:21], {d}", "{r}, v[20:21], {d}", "v_mov_b32 v20, v1; v_mov_b32 v21, 0;")
APERTURE = "s_mov_b64 s[4:5], src_shared_base; v_mov_b32 v21, s5;"
FLAT_LDS = replace(FLAT, enter=TO_LDS + APERTURE, leave=FROM_LDS, lds=512)
BUFFER = Space(
    "buffer", "{r}, v1, s[20:23], 0 offen", "{d}, v1, s[20:23], 0 offen", "{d}, v1, s[20:23], 0 offen", descriptor()
)
SCRATCH = Space(
    "scratch",
    "{r}, v20, off",
    "v20, {d}, off",
    enter=f"{FETCH} scratch_store_dwordx4 v20, v[24:27], off;",
    leave=f"scratch_load_dwordx4 v[24:27], v20, off {PUT_BACK}",
)
FLAT_SCRATCH = replace(
    FLAT, enter=f"{SCRATCH.enter} s_mov_b64 s[4:5], src_private_base; v_mov_b32 v21, s5;", leave=SCRATCH.leave
)
# The same kernel can reach scratch, but this pointer does not.
FLAT_BESIDE_SCRATCH = replace(
    FLAT, enter=f"{FLAT_SCRATCH.enter} v_mov_b32 v20, v1; v_lshrrev_b32 v21, 20, v1; v_mul_lo_u32 v21, v21, s5;"
)
# A descriptor that adds the lane to the index is the scratch's.
BUFFER_SCRATCH = Space(
    "buffer",
    "{r}, v20, s[20:23], 0 offen",
    "{d}, v20, s[20:23], 0 offen",
    "{d}, v20, s[20:23], 0 offen",
    enter=f"{SCRATCH.enter} s_mov_b32 s23, 0x800000;",
    leave=SCRATCH.leave,
)
LDS = Space("ds", "{r}, v20", "v20, {d}", enter=TO_LDS, leave=FROM_LDS, lds=512)


def load(space: Space, name: str, bits: int, sign: bool = False, half: int | None = None) -> Case:
    count, offset = max(bits // 32, 1), 0 if bits > 64 else 16 - bits // 8

    def model(cell: int, old: int) -> list[int]:
        got = cell >> 8 * offset & ones(bits)
        got = signed(got, bits) if sign else got
        return [cell, put(old, 0, 32 * count, got) if half is None else put(old, half, 16, got)]

    asm = f"{name} {space.load.format(r=registers('v', 4, count))} offset:{offset}"
    return space.case(name, asm, "v[4:7]", "v[4:7]", table(model, CELLS, [FILL, ~FILL]))


def store(space: Space, name: str, bits: int, first: int = 0) -> Case:
    offset = 0 if bits > 64 else bits // 8
    asm = f"{name} {space.store.format(d=registers('v', 8, max(bits // 32, 1)))} offset:{offset}"
    rows = table(lambda cell, data: put(cell, 8 * offset, bits, data >> first), DATA[:2], CELLS)
    return space.case(name, asm, "v[8:11]", "", rows)


def transfers(space: Space) -> Iterator[Case]:
    ds = space is LDS
    read, write = ("ds_read_", "ds_write_") if ds else (f"{space.prefix}_load_", f"{space.prefix}_store_")
    for count in range(1, 5):
        size = f"b{32 * count}" if ds else dwords(count)
        yield from (load(space, read + size, 32 * count), store(space, write + size, 32 * count))
    for bits, size in ((8, "byte"), (16, "short")):
        for sign in (False, True):
            kind = f"{'ui'[sign]}{bits}" if ds else "us"[sign] + size
            yield load(space, read + kind, bits, sign)
            if bits == 8 or not sign:
                kind = kind.replace("ushort", "short")
                yield load(space, f"{read}{kind}_d16", bits, sign, 0)
                yield load(space, f"{read}{kind}_d16_hi", bits, sign, 16)
        kind = f"b{bits}" if ds else size
        yield from (store(space, write + kind, bits), store(space, f"{write}{kind}_d16_hi", bits, 16))


def lds_pair(op: str, bits: int, far: bool) -> Case:
    """The cell's halves lie 3 and 1 strides from the address."""
    name, count = f"ds_{op}2{'st64' * far}{'_rtn' * (op == 'wrxchg')}_b{bits}", bits // 32
    stride, result = bits // 8 * (64 if far else 1), registers("v", 4, 2 * count)
    first, second, low, high = (registers("v", at, count) for at in (8, 12, 24, 26))
    operands = [result] * (op != "write") + ["v20"] + [first, second] * (op != "read")
    # Lanes take the slots that the strides leave free.
    address = "v_lshlrev_b32 v20, 11, v0" if far else "v_lshlrev_b32 v20, 5, v0"
    space = replace(
        LDS,
        enter=f"""{FETCH} {address}; ds_write_b{bits} v20, {low} offset:{3 * stride};
            ds_write_b{bits} v20, {high} offset:{stride};""",
        leave=f"""ds_read_b{bits} {low}, v20 offset:{3 * stride};
            ds_read_b{bits} {high}, v20 offset:{stride} {PUT_BACK}""",
        lds=65536 if far else 1024,
    )

    def model(cell: int, a: int, b: int) -> list[int]:
        new = cell if op == "read" else put(put(cell, 0, bits, a), 64, bits, b)
        return [new] + [join(split(cell, 64, 2), bits)] * (op != "write")

    asm, rows = f"{name} {', '.join(operands)} offset0:3 offset1:1", table(model, CELLS, edges(bits), edges(bits))
    return space.case(name, asm, f"{first} {second}", result * (op != "write"), rows[:32])


def equal_offsets(bits: int) -> Iterator[Case]:
    """As measured, both exchanges happen in order, and from RDNA3 on both stores do."""
    first, second, result = (registers("v", at, count * bits // 32) for at, count in ((8, 1), (12, 1), (4, 2)))
    operands, offsets = f"v20, {first}, {second}", "offset0:1 offset1:1"
    a, b = noise(bits, 2)
    name, rows = f"ds_wrxchg2_rtn_b{bits}", [([FILL, a, b], [put(FILL, bits, bits, b), join([FILL >> bits, a], bits)])]
    yield LDS.case(name, f"{name} {result}, {operands} {offsets}", f"{first} {second}", result, list(rows))
    for targets, stored in ((GFX10, a), (GFX11_UP, b)):
        name, rows = f"ds_write2_b{bits}", [([FILL, a, b], [put(FILL, bits, bits, stored)])]
        case = LDS.case(name, f"{name} {operands} {offsets}", f"{first} {second}", "", list(rows))
        yield replace(case, targets=targets)


def counter(name: str, step: int, old: int) -> Case:
    mask = 0x80000F02
    asm = f"""v_mov_b32 v20, 0; ds_write_b32 v20, v8 offset:8; s_mov_b32 m0, 0; {masked(mask, f"{name} v4 offset:8")};
        ds_read_b32 v5, v20 offset:8; {WAIT}"""
    rows: list[Row] = [([old, 7], [old if mask >> i & 1 else 7, old + step * mask.bit_count()]) for i in range(32)]
    return Case(name, asm, "v8 v4", "v4 v5", rows, lds=512)


def by_lane() -> Iterator[Case]:
    """Opcodes whose address or partner depends on the lane."""
    at, base = "v_lshlrev_b32 v20, 2, v0;", "s_mov_b32 m0, 0x7000f;"
    for name, asm in [
        ("ds_write_addtid_b32", f"{at} {base} ds_write_addtid_b32 v8 offset:261; ds_read_b32 v4, v20 offset:276"),
        ("ds_read_addtid_b32", f"{at} {base} ds_write_b32 v20, v8 offset:276; ds_read_addtid_b32 v4 offset:261"),
    ]:
        yield replace(across(name, f"{asm}; {WAIT}", LANES.__getitem__), lds=512)
    # A record is four words, and the lanes reach words 1 to 32 of them all.
    cells = noise(128, 32)
    flat = [word for cell in cells for word in split(cell, 32, 4)]
    name, base = "global_load_dword_addtid", "s_mov_b64 s[4:5], 12;"
    asm = f"{base} {name} v4, s[4:5] offset:-8; {WAIT}; global_store_dword v1, v4, s[2:3]"
    yield Case(name, asm, CELL, CELL, [([c], [put(c, 0, 32, flat[i + 1])]) for i, c in enumerate(cells)])
    name, after = "global_store_dword_addtid", [flat[0], *range(32), *flat[33:]]
    rows: list[Row] = [([c], [join(after[4 * i : 4 * i + 4], 32)]) for i, c in enumerate(cells)]
    yield Case(name, f"{base} {name} v0, s[4:5] offset:-8", CELL, CELL, rows)


def in_scratch() -> Iterator[Case]:
    """Each way to make an address finds what the plain one stored, and the other way round. All mean 72 + 4."""
    setup = "v_mov_b32 v20, 72; v_mov_b32 v21, 20; s_mov_b32 s4, 84; s_mov_b32 s5, 64;"
    for vector, scalar, offset, targets in [
        ("off", "s4", -8, RDNA2 + GFX11_UP),
        ("off", "off", 76, RDNA2 + GFX11_UP),
        ("v21", "s5", -8, GFX11_UP),
    ]:
        for name, asm in [
            (
                "load",
                f"scratch_store_dword v20, v8, off offset:4; scratch_load_dword v4, {vector}, {scalar} offset:{offset}",
            ),
            (
                "store",
                f"scratch_store_dword {vector}, v8, {scalar} offset:{offset}; scratch_load_dword v4, v20, off offset:4",
            ),
        ]:
            case = across(f"scratch_{name}_dword", f"{setup} {asm}; {WAIT}", LANES.__getitem__)
            yield replace(case, targets=targets, scratch=True)


def blocks(space: str, mask: int) -> Iterator[Case]:
    """M0 picks the words of 32 that move."""
    cell, data = "cell[0:31]", "v[8:39]"
    pieces = [(f"v[{40 + at % 16}:{43 + at % 16}]", 4 * at) for at in range(0, 32, 4)]
    enter = leave = ""
    if space == "scratch":
        for piece, at in pieces:
            enter += f"global_load_b128 {piece}, v1, s[2:3] offset:{at}; {WAIT}; scratch_store_b128 off, {piece}, off offset:{at + 16};"
            leave += f"; scratch_load_b128 {piece}, off, off offset:{at + 16}; {WAIT}; global_store_b128 v1, {piece}, s[2:3] offset:{at}"
    vector, rest = ("v1", "s[2:3]") if space == "global" else ("v6", "off offset:4")

    def merged(old: int, new: int) -> int:
        return join((split(new if mask >> i & 1 else old, 32, 32)[i] for i in range(32)), 32)

    for op, operands in (("load", f"{data}, {vector}"), ("store", f"{vector}, {data}")):
        name = f"{space}_{op}_block"
        asm = f"{enter} v_mov_b32 v6, 12; s_mov_b32 m0, {mask:#x}; {name} {operands}, {rest}; {WAIT} {leave}"
        pairs = [(join(range(i, i + 32), 32), join(range(64 + i, 96 + i), 32)) for i in range(2)]
        rows: list[Row] = [([c, v], [c, merged(v, c)] if op == "load" else [merged(c, v), v]) for c, v in pairs]
        yield Case(name, asm, f"{cell} {data}", f"{cell} {data}", rows, scratch=space == "scratch")


def transposed(bits: int, wave: int) -> Iterator[Case]:
    """Eight of the first 32 lanes load an 8 by 8 tile, a row each, and eight get its columns. A wave64 halves those.

    The manual's text does not say which lanes share a tile. For bytes, this follows a published trial on an RX 9070.
    """
    name, count, cells = f"global_load_tr_b{8 * bits}", 256 // wave, noise(128, wave)
    result = registers("v", 4, count * bits // 32)

    def column(lane: int) -> int:
        tile = lane % 32 // 8
        loaders = [8 * tile + i if bits == 16 else tile // 2 * 16 + tile % 2 * 4 + i // 4 * 8 + i % 4 for i in range(8)]
        return join((cells[loader] >> bits * (lane % 8) for loader in loaders[lane // 32 * 4 :][:count]), bits)

    rows: list[Row] = [([cell], [column(lane)]) for lane, cell in enumerate(cells)]
    asm = f"{name} {result}, v1, s[2:3]; {WAIT}"
    yield Case(name, asm, CELL, result, rows, wave=wave)
    # As measured, every lane loads unless EXEC is zero.
    yield Case(name, masked(0x10400, asm), CELL, result, rows, wave=wave)
    if wave == 32:
        yield Case(name, masked(0, asm), f"{CELL} {result}", result, [([FILL, 7], [7])])


SCALAR_SPACES = {"s": "s[2:3], {}", "s_buffer": "s[20:23], s2 offset:{}"}


def scalar_access(name: str, data: str, offset: int, cell: str, rows: list[Row]) -> Case:
    address = SCALAR_SPACES["s_buffer" if "buffer" in name else "s"].format(offset)
    asm = f"{descriptor() * ('buffer' in name)} {name} {data}, {address}{' glc' * ('atomic' in name)}; {WAIT}"
    ins = cell if "load" in name else f"{cell} {data}"
    return Case(name, asm + "; s_dcache_wb" * ("store" in name), ins, f"{cell} {data}", rows, True)


def scalar(prefix: str) -> Iterator[Case]:
    for count in (1, 2, 3, 4, 8, 16):
        rows = table(lambda cell: [cell, cell >> 32], [0, ones(544), *noise(544, 2)])
        size = "b96" if count == 3 else dwords(count)
        yield (case := scalar_access(f"{prefix}_load_{size}", registers("s", 32, count), 4, "cell[0:16]", rows))
        if prefix == "s_buffer":
            # Each word is checked by itself.
            yield from at_the_end(
                case, 4 + 4 * count, [([c], [c, c >> 32 & ones(32 * count - 32)]) for (c,), _ in rows]
            )
        if count in (1, 2, 4):
            rows = [([FILL, data], [put(FILL, 32, 32 * count, data), data]) for data in DATA]
            yield (case := scalar_access(f"{prefix}_store_{size}", registers("s", 32, count), 4, "cell[0:5]", rows))
            if prefix == "s_buffer":
                short: list[Row] = [([FILL, data], [put(FILL, 32, 32 * count - 32, data), data]) for data in DATA]
                yield from at_the_end(case, 4 + 4 * count, short)
    # A 16-bit load ignores the lowest bit of its offset.
    for bits, offset, first in ((8, 7, 56), (16, 6, 48), (16, 3, 16)):
        for sign in "ui":
            parts = [split(cell >> first, bits, 1)[0] for cell in CELLS[:8]]
            rows = [([cell], [cell, signed(x, bits) if sign == "i" else x]) for cell, x in zip(CELLS, parts)]
            yield scalar_access(f"{prefix}_load_{sign}{bits}", "s32", offset, CELL, rows)


def at_the_end(case: Case, end: int, outside: list[Row]) -> Iterator[Case]:
    """A scalar buffer access still works where the buffer ends with it, and gives `outside` where it ends a word sooner."""
    for size, rows in ((end, case.rows[:4]), (end - 4, outside)):
        yield replace(case, asm=case.asm.replace("s_mov_b32 s22, 0x100000", f"s_add_u32 s22, s2, {size}"), rows=rows)


def unaligned_scalars() -> Iterator[Case]:
    """RDNA3 rounds a buffer's base and its whole offset. RDNA4, and as measured RDNA2, round all three parts."""
    for targets, word in ((GFX11, 1), (GFX10 + RDNA4, 0)):
        asm = f"{descriptor()} s_add_u32 s20, s2, 3; s_mov_b32 s4, 3; s_buffer_load_dword s8, s[20:23], s4 offset:3; {WAIT}"
        rows: list[Row] = [([cell], [cell, cell >> 32 * word]) for cell in CELLS[5:8]]
        yield Case("s_buffer_load_dword", asm, CELL, f"{CELL} s8", rows, True, targets)
    # On RDNA3 a word's first byte decides whether it is in range.
    for generations, mask in ((GFX11, ones(32)), (GFX10 + RDNA4, 0)):
        rows = [([cell], [cell, cell >> 32 & mask]) for cell in CELLS[5:8]]
        case = scalar_access("s_buffer_load_dword", "s32", 4, CELL, rows)
        yield replace(next(at_the_end(case, 5, rows)), targets=generations)


def ignored_bits() -> Iterator[Case]:
    """Before RDNA4, the top bit of a flat offset, which LLVM will not set. On RDNA4, an LDS address's from 17 on."""
    rows = table(lambda cell: [cell, cell >> 32, cell], CELLS[5:8])
    for targets, words in ((GFX10, "0xdc300804, 0x047d0014"), (GFX11, "0xdc501004, 0x047c0014")):
        case = FLAT.case("flat_load_dword", f"flat_load_dword v5, v[20:21]; .long {words}", "", "v4 v5", rows)
        yield replace(case, targets=targets)
    asm = "flat_load_dword v4, v[20:21] offset:0x20004; flat_load_dword v5, v[20:21]"
    yield replace(FLAT_LDS.case("flat_load_dword", asm, "", "v4 v5", rows), targets=RDNA4)


def straddling() -> Iterator[Case]:
    """RDNA4 would keep the part that is within LDS, so such an access must not be dropped in silence."""
    for asm in ("ds_read_b64 v[4:5], v8", "ds_write_b32 v8, v8 offset:2"):
        for address in (1016, 1020, 1024):
            rows: list[Row] = [([address], [address])]
            yield Case(asm.split()[0], asm, "v8", "v8", rows, targets=RDNA4, lds=1024, traps=address == 1020)


def scalar_scratch(count: int) -> Iterator[Case]:
    """The scalar offset counts 64 bytes."""
    cell, data = "cell[0:20]", registers("s", 32, count)
    for op in ("load", "store"):
        name, pairs = f"s_scratch_{op}_{dwords(count)}", zip(noise(672, 2), DATA[2:], strict=True)
        rows: list[Row] = [
            ([c, d], [c, c >> 544] if op == "load" else [put(c, 544, 32 * count, d), d]) for c, d in pairs
        ]
        asm = f"s_mov_b32 s4, 1; {name} {data}, s[2:3], s4 offset:4; {WAIT}; s_dcache_wb"
        yield Case(name, asm, f"{cell} {data}", f"{cell} {data}", rows, True)


def cases() -> Iterator[Case]:
    for space in (GLOBAL, FLAT, BUFFER, SCRATCH, LDS):
        yield from transfers(space)
    for bits in (32, 64):
        yield from (lds_pair(op, bits, far) for op in ("read", "write", "wrxchg") for far in (False, True))
        yield from equal_offsets(bits)
    yield from (counter(name, step, old) for name, step in (("ds_append", 1), ("ds_consume", -1)) for old in (2, -2))
    yield from (*by_lane(), *in_scratch(), *scalar("s"), *scalar("s_buffer"))
    yield from (*unaligned_scalars(), *ignored_bits(), *straddling())
    yield from (case for count in (1, 2, 4) for case in scalar_scratch(count))
    yield from (*blocks("global", 0x80F3_7A5F), *blocks("scratch", 0xC001_0FF2))
    yield from (case for bits in (8, 16) for wave in (32, 64) for case in transposed(bits, wave))
