"""Random assembly that plays with EXEC, masks and lanes as no compiler does, against a model of a wave.

The model knows only the instructions that the generator writes, and takes their meaning from AMD's RDNA2 manual.
"""

import contextlib
import json
import operator
import random
from collections.abc import Callable
from pathlib import Path

import numpy as np
from launch import Batch, Words, agree, batches
from tools import each, run

LANES = [32, 32, 64]
BLOCKS = [32, 64, 19, 96, 45]
WORD = 0xFFFFFFFF
# Each lane has this many words of output, and one of LDS.
WORDS = 16
STEP_LIMIT = 1000
EDGES = "0 1 2 3 4 5 7 8 16 31 32 63 -1 -2 -8 0xffff 0x7ffffffc 0x7fffffff 0x80000000"


def signed(word: int) -> int:
    return (word ^ 1 << 31) - (1 << 31)


def holds(op: str, a: int, b: int) -> bool:
    return COMPARES[op.split("_")[2]](*((signed(a), signed(b)) if op.endswith("i32") else (a, b)))


ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "andn2": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "min": min,
    "max": max,
    "lshl": lambda a, b: a << (b & 31),
    "lshr": lambda a, b: a >> (b & 31),
    "lshlrev": lambda a, b: b << (a & 31),
    "lshrrev": lambda a, b: b >> (a & 31),
    "ashrrev": lambda a, b: b >> (a & 31),
    "mov": lambda a, _: a,
    "not": lambda a, _: ~a,
    "bcnt1": lambda a, _: a.bit_count(),
    "ff1": lambda a, _: (a & -a).bit_length() - 1,
}
COMPARES: dict[str, Callable[[int, int], bool]] = {
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "eq": operator.eq,
    "ne": operator.ne,
    "lg": operator.ne,
}


class Program:
    """v1 to v4 and s10 to s12 hold data, s[14:17] masks, v8 a lane's offset in the output, and v9 spilled scalars."""

    def __init__(self, seed: int, attempt: int, lanes: int, block: int) -> None:
        self.random, self.lanes = random.Random(seed << 16 | attempt), lanes
        self.name, self.labels, self.budget = f"k{seed}", 0, self.random.randint(5, 28)
        # Each feature defeats some rewrite, so a program has few of them.
        names = ["scalars", "masks", "exec", "lanes", "shuffles", "spills", "memory", "lds", "jumps", "exits", "ranges"]
        # Neighbouring lanes' addresses would race with the next wave.
        names += ["strides"] * 2 * (block <= lanes) + ["visits"] * (lanes == 32)
        self.features = {name for name in names if self.random.random() < 0.3}
        self.b, self.exec, self.vcc = ("b32", "exec_lo", "vcc_lo") if lanes == 32 else ("b64", "exec", "vcc")
        self.targets: list[str] = []
        self.partial = block % lanes != 0

    def one(self, words: str) -> str:
        return self.random.choice(words.split())

    def mask(self, first: int) -> str:
        return f"s{first}" if self.lanes == 32 else f"s[{first}:{first + 1}]"

    def label(self) -> str:
        self.labels += 1
        return f".L{self.name}_{self.labels}"

    def vector(self) -> str:
        return self.one("v1 v2 v3 v4")

    def scalar(self) -> str:
        return self.one("s10 s11 s12")

    def some_mask(self) -> str:
        return self.random.choice([self.mask(14), self.mask(16), self.vcc])

    def source(self) -> str:
        return self.random.choice([self.vector(), self.vector(), self.scalar(), self.one("0 1 3 7 31 -1")])

    def compare(self, to: str) -> str:
        low = f"v_and_b32 v5, {self.one('1 3 7')}, {self.vector()}; "
        return self.random.choice(
            [
                f"v_cmp_{self.one('lt ge')}_u32 {to}, {self.source()}, {self.vector()}",
                f"{low}v_cmp_{self.one('eq ne lt')}_u32 {to}, {self.one('0 1')}, v5",
                f"v_cmp_{self.one('lt ge eq')}_u32 {to}, {self.one('0 5 31 32 40')}, {self.one('v7 v0')}",
            ]
        )

    def bounded(self, start: str) -> str:
        """Arithmetic on a value whose range may be known, and a compare that the range may decide."""
        text = [f"v_mov_b32 v5, {start}"]
        for _ in range(self.random.randint(1, 4)):
            op = self.one(
                "add_nc_u32 sub_nc_u32 mul_lo_u32 mul_hi_u32 mul_hi_i32 and_b32 or_b32 xor_b32 min_u32 max_u32 min_i32 "
                "max_i32 lshlrev_b32 lshrrev_b32 ashrrev_i32 bfe_u32 bfe_i32"
            )
            pair = ", ".join(self.random.sample(["v5", self.one(f"{EDGES} v7")], 2))
            operands = f"v5, {self.one('0 0 1 28 v7')}, {self.one('0 1 3 8 31 v7')}" if "bfe" in op else pair
            text.append(f"v_{op} v5, {operands}")
        test = f"v_cmp_{self.one('lt le gt ge eq ne')}_{self.one('u32 u32 i32')} {self.vcc}, v5, {self.one(EDGES)}"
        return "; ".join([*text, test, f"v_cndmask_b32 v5, 77, v5, {self.vcc}; v_add_nc_u32 v1, v5, v1"])

    def strided(self) -> str:
        """An access at a multiple of the work-item's number, which lanes may or may not share. v13 steps along."""
        one, base = self.one, "0x1000"
        address = self.random.choice(
            [
                f"v_lshlrev_b32 v5, {one('2 2 3 4')}, v0; v_add_nc_u32 v5, {base}, v5",
                f"v_add_nc_u32 v13, {one('4 8 128 256')}, v13; v_add_nc_u32 v5, {base}, v13",
            ]
        )
        place = f"s[6:7] offset:{one('0 0 4 8 124 128')}"
        accesses = [
            f"global_load_dword {self.vector()}, v5, {place}",
            f"global_store_dword v5, {self.vector()}, {place}",
        ]
        return f"{address}; {self.random.choice(accesses)}"

    def visit(self) -> str:
        """The loop over the active lanes with which compilers combine the operands of an atomic."""
        again, done, total = self.label(), self.label(), self.scalar()
        record = f"v_writelane_b32 {self.vector()}, {total}, s13; " * (self.random.random() < 0.4)
        combine = f"s_{self.one('add_u32 xor_b32 or_b32 min_u32 max_u32 mul_i32')} {total}, {total}, s44"
        return (
            f"s_cbranch_execz {done}; s_mov_b32 s18, exec_lo; {again}:; s_ff1_i32_b32 s13, s18; "
            f"v_readlane_b32 s44, {self.vector()}, s13; {record}s_lshl_b32 s13, 1, s13; {combine}; "
            f"s_andn2_b32 s18, s18, s13; s_cbranch_scc1 {again}; v_add_nc_u32 v1, {total}, v1; {done}:"
        )

    def simple(self) -> str:
        one, v, s, m, b, source = self.one, self.vector, self.scalar, self.some_mask, self.b, self.source
        lane, slot = one("0 1 17 31 33 63"), one("0 1 2")
        alu = one("add_nc_u32 add_nc_u32 sub_nc_u32 xor_b32 mul_lo_u32 min_u32 max_u32 and_b32 lshrrev_b32 lshlrev_b32")
        dpp = one("row_shr:1 row_shl:3 row_xmask:5") + " row_mask:0xf bank_mask:0xf" + one("~ ~bound_ctrl:1")
        choices = {
            "": [
                f"v_{alu} {v()}, {source()}, {v()}",
                f"v_add_nc_u32 {v()}, {source()}, {v()}",
                f"v_mov_b32 {v()}, {source()}",
                f"v_cndmask_b32 {v()}, {v()}, {v()}, {m()}",
                self.compare(m()),
                f"global_store_dword v8, {v()}, s[6:7] offset:{one('32 36 40')}",
            ],
            "scalars": [
                f"s_{one('add_u32 xor_b32 mul_i32 lshr_b32')} {s()}, {s()}, {one('1 3 s10 s11')}",
                f"s_mov_b32 {s()}, {one('0 5 s10 s12')}",
                f"s_cselect_b32 {s()}, {s()}, 9",
                f"v_mov_b32 {v()}, {s()}",
            ],
            "masks": [
                f"s_{one('and or xor andn2 orn2')}_{b} {m()}, {m()}, {self.random.choice([m(), self.exec])}",
                f"s_{one('mov not')}_{b} {m()}, {self.random.choice([m(), self.exec, '0', '-1'])}",
                f"s_cselect_{b} {m()}, {self.random.choice([m(), '-1'])}, {self.random.choice([m(), '0'])}",
                f"s_bcnt1_i32_{b} {s()}, {self.random.choice([m(), self.exec])}",
                f"v_{one('mbcnt_lo_u32_b32 xor_b32')} {v()}, {one('s14 vcc_lo exec_lo')}, {v()}",
                f"s_add_u32 {one('s14 s16 vcc_lo vcc_hi')}, {one('s14 s10 vcc_hi')}, 1",
                f"v_add_co_u32 {v()}, {m()}, {v()}, {v()}",
            ],
            "exec": [
                f"s_{one('and or xor andn2')}_{b} {self.exec}, {self.exec}, {m()}",
                f"s_mov_{b} {self.exec}, {self.random.choice([m(), '-1', self.mask(8)])}",
                f"s_{one('lshr_b32 mul_i32')} exec_lo, {one('exec_lo s10')}, 3",
                f"v_cmpx_{one('lt ge')}_u32 {source()}, {v()}",
            ],
            "lanes": [f"v_readfirstlane_b32 s13, {v()}; v_add_nc_u32 {v()}, s13, {v()}"] * 2
            + [f"v_readlane_b32 {s()}, {v()}, {one(f'{lane} s10')}", f"v_writelane_b32 {v()}, {s()}, {lane}"],
            "shuffles": [f"ds_bpermute_b32 {v()}, {v()}, {v()}", f"v_mov_b32_dpp {v()}, {v()} {dpp.replace('~', ' ')}"],
            "spills": [
                f"v_writelane_b32 v9, {one('s10 s11 s14 exec_lo')}, {slot}",
                f"v_readlane_b32 {one('s10 s11 s14')}, v9, {slot}",
            ],
            "memory": [
                f"v_xor_b32 v5, {one('64 0x1c0')}, v8; global_load_dword {v()}, v5, s[6:7] offset:{one('32 36')}",
                f"v_xor_b32 v5, {one('64 0x400')}, v8; global_store_dword v5, {v()}, s[6:7] offset:{one('32 36')}",
            ],
            "lds": [
                f"v_xor_b32 v5, {one('0 4 28 64')}, v6; ds_read_b32 {v()}, v5",
                f"v_xor_b32 v5, {one('0 4 28 64')}, v6; ds_{one('write_b32 add_u32')} v5, {v()}",
            ],
            "strides": [self.strided()] * 6,
            "ranges": [self.bounded(one("v7 v7 v2"))] * 4,
            "exits": [f"{self.compare(self.vcc)}; s_cbranch_{one('execz vccz')} .L{self.name}_end"],
        }
        return self.random.choice([text for name in ["", *sorted(self.features)] for text in choices.get(name, [])])

    def block(self, depth: int) -> str:
        return "; ".join(self.statement(depth) for _ in range(self.random.randint(1, 3)))

    def statement(self, depth: int) -> str:
        self.budget -= 1
        kind = self.one("simple simple simple if if else loop count skip copied jump continue break")
        if kind == "simple" and "visits" in self.features and self.random.random() < 0.3:
            return self.visit()
        if self.budget < 0 or depth > 2 or kind == "simple":
            return self.simple()
        b, mask, vcc, first, second = self.b, self.exec, self.vcc, self.label(), self.label()
        saved, other, counter = self.mask(20 + 4 * depth), self.mask(22 + 4 * depth), f"v{10 + depth}"
        body, test = self.block(depth + 1), self.compare(vcc)
        narrow = f"{test}; s_and_saveexec_{b} {saved}, {vcc}"
        restore = self.random.choice([f"s_or_{b} {mask}, {mask}, {saved}"] * 3 + [f"s_mov_{b} {mask}, {saved}"])
        if kind == "if":
            return f"{narrow}; s_cbranch_execz {first}; {body}; {first}:; {restore}"
        if kind == "copied":
            # The block after an `if` is also copied onto its end.
            tail = f"{restore}; {self.simple().split('; s_cbranch')[0]}"
            return f"{narrow}; s_cbranch_execz {first}; {body}; {tail}; s_branch {second}; {first}:; {tail}; {second}:"
        if kind == "else":
            return (
                f"{narrow}; s_xor_{b} {saved}, {mask}, {saved}; s_cbranch_execz {first}; {body}; {first}:; "
                f"s_or_saveexec_{b} {saved}, {saved}; s_xor_{b} {mask}, {mask}, {saved}; s_cbranch_execz {second}; "
                f"{self.block(depth + 1)}; {second}:; s_or_{b} {mask}, {mask}, {saved}"
            )
        if kind == "loop":
            start = f"v_and_b32 {counter}, 3, {self.vector()}; s_mov_{b} {saved}, 0; {first}:"
            done = (
                f"v_cmp_eq_u32 {other}, 0, {counter}; v_add_nc_u32 {counter}, -1, {counter}; "
                f"s_or_{b} {saved}, {other}, {saved}; s_andn2_{b} {mask}, {mask}, {saved}"
            )
            back = f"s_cbranch_execnz {first}"
            if self.random.random() < 0.5:
                back = f"s_cbranch_execz {second}; {self.block(depth + 1)}; s_branch {first}; {second}:"
            return f"{start}; {body}; {done}; {back}; s_or_{b} {mask}, {mask}, {saved}"
        if kind == "count" and "ranges" in self.features:
            n, one = f"s{40 + depth}", self.one
            start, step, limit = one("0:1:3 0:4:8 1:2:7 2:3:7 4:-1:1 8:-4:0 -2:1:2 0x7ffffffc:2:0x80000000").split(":")
            compare, mirrored, branch = one("lt:gt:1 le:ge:1 lg:lg:1 ge:le:0 gt:lt:0 eq:eq:0").split(":")
            sides = self.random.sample([n, limit], 2)
            compare = compare if (sides[0] == n) != step.startswith("-") else mirrored
            test = f"s_cmp_{compare}_{one('u32 i32')} {', '.join(sides)}"
            after = f"s_add_u32 {n}, {n}, {step}"
            before = f"{test}; s_cselect_b32 s13, 1, 0; {after}; s_cmp_eq_u32 s13, 1"
            ending = self.random.choice([f"{after}; {test}", before])
            trip = f"{self.bounded(n)}; {body}; {ending}"
            return f"s_mov_b32 {n}, {start}; {first}:; {trip}; s_cbranch_scc{branch} {first}; {self.bounded(n)}"
        if kind == "count":
            n = f"s{40 + depth}"
            return f"s_mov_b32 {n}, 0; {first}:; {body}; s_add_u32 {n}, {n}, 1; s_cmp_lt_u32 {n}, 3; s_cbranch_scc1 {first}"
        if kind == "continue":
            # An `if` that ends at the head of its loop.
            n = f"s{40 + depth}"
            head = f"s_mov_{b} {mask}, {other}; s_add_u32 {n}, {n}, 1; s_cmp_lt_u32 {n}, 4; s_cbranch_scc0 {second}"
            start = f"s_mov_b32 {n}, 0; s_mov_{b} {other}, {mask}"
            return f"{start}; {first}:; {head}; {narrow}; s_cbranch_execz {first}; {body}; s_branch {first}; {second}:"
        if kind == "break":
            # A scalar counter is stepped inside an `if`, and the lanes that skip it leave the loop.
            n, leaving = f"s{40 + depth}", self.mask(32 + 2 * depth)
            return (
                f"s_mov_b32 {n}, 0; s_mov_{b} {other}, 0; {first}:; s_mov_{b} {leaving}, -1; {narrow}; "
                f"s_cbranch_execz {second}; {body}; s_add_u32 {n}, {n}, 1; v_add_nc_u32 v1, {n}, v1; "
                f"s_cmp_ge_u32 {n}, 3; s_cselect_{b} {vcc}, -1, 0; s_orn2_{b} {leaving}, {vcc}, {mask}; {second}:; "
                f"{restore}; s_and_{b} {leaving}, {leaving}, {mask}; s_or_{b} {other}, {other}, {leaving}; "
                f"s_andn2_{b} {mask}, {mask}, {other}; s_cbranch_execnz {first}; s_or_{b} {mask}, {mask}, {other}"
            )
        if kind == "jump" and "jumps" in self.features:
            # `@` becomes any target, so that loops gain second entries. s19 bounds how often such jumps are taken.
            self.targets.append(first)
            jump = f"s_cmp_lt_u32 s19, 3; s_cbranch_scc0 {second}; s_add_u32 s19, s19, 1; {test}; s_cbranch_vccnz @"
            return f"{first}:; {body}; {jump}; {second}:"
        test = self.random.choice(
            [f"{test}; s_cbranch_{self.one('vccz vccnz')}", "s_cmp_lt_u32 s10, s11; s_cbranch_scc0"]
        )
        return f"{test} {first}; {body}; {first}:"

    def lines(self) -> list[str]:
        b, mask, body = self.b, self.exec, []
        while self.budget > 0:
            body.append(self.statement(0))
        # Every register is set in every lane, even those that a partial wave leaves empty.
        text = [
            f"s_load_dwordx4 s[4:7], s[0:1], 0; v_readfirstlane_b32 s13, v0; s_or_saveexec_{b} {self.mask(8)}, -1",
            "v_mbcnt_lo_u32_b32 v7, -1, s13",
            *["v_mbcnt_hi_u32_b32 v7, -1, v7"] * (self.lanes == 64),
            *["v_mov_b32 v0, v7"] * self.partial,
            "v_lshlrev_b32 v6, 2, v7; v_lshlrev_b32 v8, 6, v7; v_lshlrev_b32 v13, 2, v0",
            *(f"v_mov_b32 v{i}, 0" for i in [5, 9, 10, 11, 12]),
            *(f"global_load_dword v{i}, v6, s[4:5] offset:{100 * i}" for i in range(1, 5)),
            *["ds_write_b32 v6, v7"] * ("lds" in self.features),
            *(f"s_load_dword s{i}, s[4:5], {4 * i}" for i in range(10, 13)),
            *(f"s_mov_b64 s[{i}:{i + 1}], 0" for i in range(14, 44, 2)),
            f"s_mov_b64 vcc, 0; s_mov_{b} {mask}, {self.mask(8)}; s_cmp_eq_u32 0, 0",
            *body,
            f"s_mov_{b} {mask}, {self.mask(8)}",
            *(f"global_store_dword v8, v{i}, s[6:7] offset:{4 * i}" for i in range(1, 5) if self.random.random() < 0.7),
            f"v_mov_b32 v5, {self.one('0 0 s10 s11 s14')}; global_store_dword v8, v5, s[6:7]",
            f".L{self.name}_end:; s_endpgm",
        ]
        lines = (line.strip() for line in "; ".join(text).split(";"))
        return [line.replace("@", self.random.choice(self.targets or [""])) for line in lines]


class Wave:
    """Runs a program's lines. The input is at address 0 of `data`, and the output at address 0 of `out`."""

    def __init__(self, lanes: int, first: int, block: int, data: Words, out: Words, target: str) -> None:
        # How many lanes a permute spans.
        self.reach = lanes if target.startswith("gfx12") else 32
        self.lanes, self.data, self.out, self.scc = lanes, data, out, False
        self.words: dict[str, int] = {}
        self.vectors = {f"v{i}": [first + lane for lane in range(lanes)] for i in range(16)}
        self.lds: dict[int, int] = {}
        self.set("exec", (1 << min(lanes, block - first)) - 1)

    @staticmethod
    def halves(name: str) -> list[str]:
        if name.startswith("s["):
            return [f"s{number}" for number in name[2:-1].split(":")]
        return [f"{name}_lo", f"{name}_hi"] if name in ("exec", "vcc") else [name]

    def set(self, name: str, value: int) -> int:
        for i, half in enumerate(self.halves(name)):
            self.words[half] = value >> 32 * i & WORD
        return self.get(name)

    def get(self, name: str, lane: int = 0, bits: int = 32) -> int:
        if name in self.vectors:
            return self.vectors[name][lane]
        if name[0] in "-0123456789":
            return int(name, 0) % (1 << bits)
        return sum(self.words[half] << 32 * i for i, half in enumerate(self.halves(name)))

    def mask(self, name: str) -> int:
        return self.get(name if self.lanes == 64 else f"{name}_lo")

    def finishes(self, lines: list[str]) -> bool:
        at = 0
        for _ in range(STEP_LIMIT):
            op, *args = lines[at].replace(",", " ").split()
            at += 1
            if op == "s_endpgm":
                return True
            if "branch" in op:
                zero = {"exec": not self.mask("exec"), "vcc": not self.mask("vcc")}
                taken = {"branch": True, "scc0": not self.scc, "scc1": self.scc}
                taken |= {name + end: zero[name] == (end == "z") for name in zero for end in ("z", "nz")}
                at = lines.index(f"{args[0]}:") if taken[op.split("_")[-1]] else at
            elif op.startswith("s_"):
                self.scalar(op, args)
            elif args:
                self.vector(op, args)
        return False

    def scalar(self, op: str, args: list[str]) -> None:
        name = op.split("_")[1]
        if name == "load":
            if op == "s_load_dword":
                self.set(args[0], int(self.data[int(args[2]) // 4]))
        elif name == "cmp":
            self.scc = holds(op, self.get(args[0]), self.get(args[1]))
        else:
            a, b = (self.get(arg, bits=int(op[-2:])) for arg in (args[1], args[-1]))
            if "saveexec" in op:
                self.set(args[0], self.mask("exec"))
                self.scc = self.set("exec", ARITHMETIC[name](a, self.mask("exec"))) != 0
            elif name == "cselect":
                self.set(args[0], a if self.scc else b)
            elif name in ("mov", "mul"):
                self.set(args[0], ARITHMETIC[name](a, b))
            else:
                result = self.set(args[0], ARITHMETIC[name](a, b))
                self.scc = a + b > WORD if name == "add" else result != 0

    def vector(self, op: str, args: list[str]) -> None:
        active = [lane for lane in range(self.lanes) if self.mask("exec") >> lane & 1]
        name, get = op.split("_")[1], self.get
        offset = int(args[-1].removeprefix("offset:")) if args[-1].startswith("offset:") else 0
        if name == "readfirstlane":
            self.set(args[0], get(args[1], active[0] if active else 0))
        elif name == "readlane":
            self.set(args[0], get(args[1], get(args[2]) % self.lanes))
        elif name == "writelane":
            self.vectors[args[0]][get(args[2]) % self.lanes] = get(args[1])
        elif name in ("cmp", "cmpx"):
            bits = sum(holds(op, get(args[-2], lane), get(args[-1], lane)) << lane for lane in active)
            self.set(args[0] if name == "cmp" else "exec", bits)
        elif name == "store":
            places = [(get(args[0], lane) + offset) // 4 for lane in active]
            if len(set(places)) < len(places):
                raise IndexError("the manual does not say which lane wins")
            self.out[places] = [get(args[1], lane) for lane in active]
        elif op in ("ds_write_b32", "ds_add_u32"):
            for lane in active:
                old = self.lds[get(args[0], lane)] if name == "add" else 0
                self.lds[get(args[0], lane)] = (old + get(args[1], lane)) & WORD
        else:
            results = [(lane, self.result(op, args, lane, offset, active)) for lane in active]
            if op == "v_add_co_u32":
                self.set(args[1], sum(value >> 32 << lane for lane, value in results))
            for lane, value in results:
                self.vectors[args[0]][lane] = value & WORD

    def result(self, op: str, args: list[str], lane: int, offset: int, active: list[int]) -> int:
        name, a = op.split("_")[1], self.get(args[1], lane)
        if name == "load":
            return int((self.data if args[2] == "s[4:5]" else self.out)[(a + offset) // 4])
        if name == "read":
            return self.lds[a]
        if name == "bpermute":
            source = lane & -self.reach | (a >> 2) % self.reach
            return self.get(args[2], source) if source in active else 0
        if op.endswith("dpp"):
            pattern, count = args[2].split(":")
            source = {"row_shr": lane - int(count), "row_shl": lane + int(count), "row_xmask": lane ^ int(count)}[
                pattern
            ]
            if source in active and source // 16 == lane // 16:
                return self.get(args[1], source)
            return 0 if "bound_ctrl:1" in args else self.get(args[0], lane)
        if name == "cndmask":
            return self.get(args[2], lane) if self.get(args[3]) >> lane & 1 else a
        if name == "mbcnt":
            below = (1 << lane) - 1 >> (32 if "_hi_" in op else 0)
            return (a & below).bit_count() + self.get(args[2], lane)
        if name == "bfe":
            width = self.get(args[3], lane) & 31
            field = (signed(a) if op.endswith("i32") else a) >> (self.get(args[2], lane) & 31) & (1 << width) - 1
            return field - (field << 1 & 1 << width) if op.endswith("i32") else field
        a, b = self.get(args[-2], lane) if len(args) > 2 else a, self.get(args[-1], lane)
        result = ARITHMETIC[name](*((signed(a), signed(b)) if op.endswith("i32") else (a, b)))
        return result >> 32 if "_hi_" in op else result


def make(seed: int, lanes: int, block: int, data: Words, target: str) -> tuple[list[str], Words]:
    """The seed's first program that ends and has a defined result, and what it leaves in the output."""
    attempt = 0
    while True:
        lines, out = Program(seed, attempt, lanes, block).lines(), np.zeros(WORDS * 128, np.uint32)
        with contextlib.suppress(IndexError):
            if all(Wave(lanes, first, block, data, out, target).finishes(lines) for first in range(0, block, lanes)):
                return lines, out
        attempt += 1


def assemble(kernels: dict[str, list[str]], lanes: int, target: str, code: Path) -> None:
    settings = {"next_free_vgpr": 16, "next_free_sgpr": 48, "user_sgpr_kernarg_segment_ptr": 1}
    settings |= {"wavefront_size32": int(lanes == 32), "group_segment_fixed_size": 512}
    args = [{".offset": at, ".size": 8, ".value_kind": "global_buffer", ".address_space": "global"} for at in (0, 8)]
    described = {".args": [*args, {".offset": 16, ".size": 4, ".value_kind": "by_value"}], ".wavefront_size": lanes}
    described |= {".kernarg_segment_size": 20, ".kernarg_segment_align": 8, ".max_flat_workgroup_size": 128}
    described |= {".group_segment_fixed_size": 512, ".private_segment_fixed_size": 0}
    described |= {".sgpr_count": 48, ".vgpr_count": 16}
    text = []
    for name, lines in kernels.items():
        text += [".text", ".p2align 8", f".globl {name}", f".type {name},@function", f"{name}:", *lines]
        text += [".rodata", ".p2align 6", f".amdhsa_kernel {name}"]
        text += [*(f".amdhsa_{key} {value}" for key, value in settings.items()), ".end_amdhsa_kernel"]
    listed = [{".name": name, ".symbol": f"{name}.kd", **described} for name in kernels]
    metadata = {"amdhsa.version": [1, 2], "amdhsa.target": f"amdgcn-amd-amdhsa--{target}", "amdhsa.kernels": listed}
    source, linkable = code.with_suffix(".s"), code.with_suffix(".o")
    source.write_text(
        "\n".join([*text, ".amdgpu_metadata", "---", json.dumps(metadata), "...", ".end_amdgpu_metadata"])
    )
    machine = ["-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", f"-mattr=+wavefrontsize{lanes}"]
    run("llvm-mc-22", *machine, "-filetype=obj", source, "-o", linkable)
    run("ld.lld-22", "-shared", linkable, "-o", code)


def check_batch(folder: Path, batch: Batch) -> None:
    lanes, data = LANES[batch.build], np.random.default_rng(0).integers(0, 1 << 32, 256, np.uint32)
    blocks = {seed: BLOCKS[seed % len(BLOCKS)] for seed in batch.seeds}

    def check_target(target: str) -> None:
        made = {seed: make(seed, lanes, blocks[seed], data, target) for seed in batch.seeds}
        code = folder / f"w{batch.seeds[0]}-{target}.co"
        assemble({f"k{seed}": made[seed][0] for seed in batch.seeds}, lanes, target, code)
        each(lambda seed: agree(code, seed, 1, blocks[seed], data, made[seed][1]), batch.seeds, workers=1)

    each(check_target, batch.targets, workers=1)


def check_waves(folder: Path) -> None:
    """Random assembly that works on EXEC and lanes agrees with a model of a wave. The FUZZ variables apply."""
    each(lambda batch: check_batch(folder, batch), batches(96, len(LANES)))
