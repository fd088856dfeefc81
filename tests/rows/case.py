"""A case is a small program and a table of what goes into it and what must come out."""

import itertools
import random
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

Row = tuple[Sequence[int], Sequence[int]]
Rule = dict[str, str | float]

# A target of each generation, with all its optional opcodes.
RDNA1, RDNA2, RDNA3, RDNA35, RDNA4 = ("gfx1012",), ("gfx1030",), ("gfx1100",), ("gfx1150",), ("gfx1200",)
GFX10, GFX11 = RDNA1 + RDNA2, RDNA3 + RDNA35
BEFORE12, GFX11_UP, ALL = GFX10 + GFX11, GFX11 + RDNA4, GFX10 + GFX11 + RDNA4
WGP_MODE = 1 << 29
GROUP_Y, GROUP_SIZE, DYNAMIC_VGPRS = 1 << 8, 1 << 10, 1 << 6
WAIT = "s_waitcnt vmcnt(0) lgkmcnt(0)"


def ones(bits: int) -> int:
    return (1 << bits) - 1


def signed(value: int, bits: int) -> int:
    value &= ones(bits)
    return value - (value >> bits - 1 << bits)


def split(value: int, bits: int, count: int) -> list[int]:
    return [value >> bits * i & ones(bits) for i in range(count)]


def join(parts: Iterable[int], bits: int) -> int:
    return sum((part & ones(bits)) << bits * i for i, part in enumerate(parts))


def put(whole: int, at: int, bits: int, part: int) -> int:
    return whole & ~(ones(bits) << at) | (part & ones(bits)) << at


def edges(bits: int) -> list[int]:
    """The ends of both ranges, a carry between the halves, and a pattern whose bytes all differ."""
    top, half = 1 << bits - 1, 1 << bits // 2
    return [0, 1, top - 1, top, ones(bits), half - 1, half, 0x8192A3B4C5D6E7F8 & ones(bits)]


def noise(bits: int, count: int) -> list[int]:
    source = random.Random(bits)
    return [source.getrandbits(bits) for _ in range(count)]


def table(model: Callable[..., int | Sequence[int] | None], *columns: Sequence[int], most: int = 64) -> list[Row]:
    """The model's results for combinations of the columns' values. It gives None where the result is open."""
    combinations = list(itertools.product(*columns))
    random.Random(0).shuffle(combinations)
    results = ((values, model(*values)) for values in combinations)
    rows = ((values, [out] if isinstance(out, int) else out) for values, out in results if out is not None)
    return list(itertools.islice(rows, most))


def registers(file: str, first: int, count: int) -> str:
    return f"{file}{first}" if count == 1 else f"{file}[{first}:{first + count - 1}]"


def words(place: str) -> int:
    span = re.search(r"\[(\d+):(\d+)\]", place)
    return int(span[2]) - int(span[1]) + 1 if span else 1


def dwords(count: int) -> str:
    return "dword" if count == 1 else f"dwordx{count}"


def each_word(place: str) -> list[str]:
    span = re.fullmatch(r"(.)\[(\d+):(\d+)\]", place)
    return [f"{span[1]}{n}" for n in range(int(span[2]), int(span[3]) + 1)] if span else [place]


def quads(places: list[tuple[str, int]]) -> list[tuple[str, int]]:
    """The same places, in pieces that one access can move."""
    pieces = []
    for name, at in places:
        parts = each_word(name)
        for i in range(0, len(parts), 4):
            count = len(parts[i : i + 4])
            pieces.append((name if len(parts) == 1 else registers("v", int(parts[i][1:]), count), at + 4 * i))
    return pieces


@dataclass
class Case:
    """Each row has a record in memory: its cell, its inputs, then its outputs. v1 holds the record's address.
    The rows repeat until they fill a workgroup.

    `ins` and `outs` name the places of a row's values: registers, `scc`, the lane's bit of `vcc` or `exec`, or first
    of all the cell, `cell[0:N]`, which `asm` reaches by itself. A row runs in a lane, or if `scalar` in a workgroup of
    one, with the record's address in s[2:3] too.

    It runs on those of `targets` on which LLVM knows `mnemonic`, if only as the old name of an opcode. `spellings` gives
    a target another `asm`, which starts with that target's mnemonic.
    """

    mnemonic: str
    asm: str
    ins: str
    outs: str
    rows: list[Row]
    scalar: bool = False
    targets: tuple[str, ...] = ALL
    wave: int = 32
    block: int = 32
    rule: Rule = field(default_factory=lambda: {"as": "bits"})
    flush: bool = False
    lds: int = 0
    scratch: bool = False
    # Further bits of COMPUTE_PGM_RSRC1 and COMPUTE_PGM_RSRC2.
    rsrc1: int = 0
    rsrc2: int = 0
    traps: bool = False
    spellings: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.block = 1 if self.scalar else max(self.block, self.wave)
        self.stride = 0
        cell = [self.place(p) for p in self.ins.split() if p.startswith("cell")]
        self.inputs = cell + [self.place(p) for p in self.ins.split() if not p.startswith("cell")]
        self.stride += -self.stride % 8
        self.outputs = [cell[0] if p.startswith("cell") else self.place(p) for p in self.outs.split()]
        self.stride += -self.stride % 16

    def place(self, name: str) -> tuple[str, int]:
        size = 4 * words(name)
        at = self.stride + -self.stride % (4 if size == 4 else 8)
        self.stride = at + size
        return name, at

    def columns(self, side: int) -> list[tuple[int, list[bytes]]]:
        """For each input (0) or output (1), its offset in a record, and its bytes in each row."""
        places, values = (self.inputs, self.outputs)[side], zip(*(row[side] for row in self.rows), strict=True)
        return [
            (at, [(value & ones(32 * words(name))).to_bytes(4 * words(name), "little") for value in column])
            for (name, at), column in zip(places, values, strict=True)
        ]

    def program(self, target: str) -> list[str]:
        ins, outs = ([p for p in places if not p[0].startswith("cell")] for places in (self.inputs, self.outputs))
        body = [line.strip() for line in self.spellings.get(target, self.asm).split(";")]
        lines = (self.in_a_wave if self.scalar else self.in_a_lane)(ins, body, outs) + ["s_endpgm"]
        if target not in RDNA4:
            return lines
        # As on earlier generations, s0 gets the workgroup's index, and s1 its size.
        ids = ["s_mov_b32 s1, s0"] * bool(self.rsrc2 & GROUP_SIZE) + ["s_mov_b32 s0, ttmp9"]
        text = "\n".join([*ids, *lines]).replace(WAIT, "s_wait_loadcnt_dscnt 0\ns_wait_kmcnt 0")
        return text.replace(" glc", " th:TH_ATOMIC_RETURN").replace("s[20:23], 0 ", "s[20:23], null ").splitlines()

    def in_a_lane(self, ins: list[tuple[str, int]], body: list[str], outs: list[tuple[str, int]]) -> list[str]:
        code = [
            f"v_mad_u32_u24 v1, s0, {self.block}, v0",
            f"v_mul_u32_u24 v1, {self.stride}, v1",
            "s_mov_b64 s[2:3], 0",
        ]
        vcc = "vcc" if self.wave == 64 else "vcc_lo"
        for name, at in quads(ins):
            code += [f"global_load_{dwords(words(name))} {'v3' if name == 'vcc' else name}, v1, s[2:3] offset:{at}"]
        code += [WAIT] + [f"v_cmp_ne_u32 {vcc}, 0, v3" for name, _ in ins if name == "vcc"]
        # A comparison must clear bits of VCC as well as set them.
        code += ["s_mov_b32 vcc_lo, 0x55555555"] * ("vcc" in self.outs and "vcc" not in self.ins) + body
        code += ["s_mov_b32 s44, exec_lo", "s_mov_b32 exec_lo, -1"] * ("exec" in self.outs)
        for name, at in quads(outs):
            if mask := {"vcc": vcc, "exec": "s44"}.get(name):
                code, name = [*code, f"v_cndmask_b32 v3, 0, 1, {mask}"], "v3"
            code += [f"global_store_{dwords(words(name))} v1, {name}, s[2:3] offset:{at}"]
        return code

    def in_a_wave(self, ins: list[tuple[str, int]], body: list[str], outs: list[tuple[str, int]]) -> list[str]:
        loads, stores = (
            [(word, at + 4 * i) for name, at in places for i, word in enumerate(each_word(name))]
            for places in (ins, outs)
        )
        code = [f"s_mul_i32 s2, s0, {self.stride}", "s_mov_b32 s3, 0", "v_mov_b32 v1, s2"]
        code += [f"s_load_dword s{n}, s[2:3], {at}" for n, (_, at) in enumerate(loads, 64)] + [WAIT]
        for n, (name, _) in enumerate(loads, 64):
            code += [f"s_cmp_lg_u32 s{n}, 0" if name == "scc" else f"s_mov_b32 {name}, s{n}"]
        code += body
        for n, (name, _) in enumerate(stores, 64):
            code += [f"s_cselect_b32 s{n}, 1, 0" if name == "scc" else f"s_mov_b32 s{n}, {name}"]
        code += ["s_mov_b64 exec, 1" if self.wave == 64 else "s_mov_b32 exec_lo, 1", "s_mov_b64 s[2:3], 0"]
        for n, (_, at) in enumerate(stores, 64):
            code += [f"v_mov_b32 v3, s{n}", f"global_store_dword v1, v3, s[2:3] offset:{at}"]
        return code
