"""WMMA and SWMMAC in every type, layout and wave size. Sums are exact in any order.

The layouts are those of the manuals and of AMD's Matrix Instruction Calculator. On gfx11 each 16 lanes multiply their own
copies of A and B. The manual asks for equal copies, but bitsandbytes' wave32 kernels rely on different ones.
"""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from case import GFX11, RDNA4, Case, Row, join, put, registers, signed
from floats import FORMATS

Matrix = list[list[float]]


def width(kind: str) -> int:
    return FORMATS[kind].bits if kind in FORMATS else int(kind.lstrip("iu"))


def encode(kind: str, numbers: Sequence[float]) -> int:
    return join((FORMATS[kind].pattern(x) if kind in FORMATS else int(x) for x in numbers), width(kind))


@dataclass
class Product:
    """D = A * B + C. B is kept transposed, like A with K along its rows."""

    targets: tuple[str, ...]
    wave: int
    result: str
    left: str
    right: str
    depth: int = 16
    sparse: bool = False
    # Bit 0 is for A, 1 for B and 2 for C. For integers, `neg_lo` means signed.
    neg_lo: int = 0
    neg_hi: int = 0
    # Which part of a register holds the indices, or on gfx11 a 16-bit C and D.
    part: int = 0
    constant: bool = False
    trips: int = 1
    clamp: bool = False

    @property
    def name(self) -> str:
        kinds = f"{self.left}_{self.right}" if self.left.endswith(("p8", "f8")) else self.left
        return f"v_{'swmmac' if self.sparse else 'wmma'}_{self.result}_16x16x{self.depth}_{kinds}"

    def depths(self, lane: int, stored_bits: int) -> list[int]:
        """The values of K that a lane holds of a row that takes up `stored_bits`."""
        if self.targets == GFX11:
            return list(range(16))
        groups, group = min(self.wave // 16, stored_bits // 32), lane // 16
        count = self.depth // groups
        if width(self.left) == 16:
            run = self.depth // 4
            return [run * (group + groups * (e // run)) + e % run for e in range(count)]
        first = count * ([0, 2, 1, 3][group] if groups == 4 else group)
        return list(range(first, first + count)) if group < groups else []

    def rows(self, lane: int) -> list[int]:
        """The rows of C and D that a lane holds."""
        groups, group = self.wave // 16, lane // 16
        if self.targets == GFX11:
            return list(range(group, 16, groups))
        return [8 * (group % 2) + 4 * (group // 2) + e for e in range(16 // groups)]

    def factor(self, rng: random.Random, kind: str, bit: int) -> Matrix:
        if kind in FORMATS:
            return [[rng.randint(-3, 3) for _ in range(self.depth)] for _ in range(16)]
        size, sign = width(kind), self.neg_lo >> bit & 1
        numbers = [signed(x, size) if sign else x for x in (0, 1, 5, 2**size - 1, 2 ** (size - 1), 2 ** (size - 1) - 1)]
        return [[rng.choice(numbers) for _ in range(self.depth)] for _ in range(16)]

    def operands(self, rng: random.Random) -> tuple[Matrix, Matrix, Matrix]:
        a, b = self.factor(rng, self.left, 0), self.factor(rng, self.right, 1)
        addends = [-7.0, 0, 1, 30] + [2.0**31 - 1, -(2.0**31)] * (self.result == "i32")
        c = [[1 if self.constant else rng.choice(addends) for _ in range(16)] for _ in range(16)]
        if self.left in FORMATS and not self.constant:
            form = FORMATS[self.left]
            a[3][:4], a[6][4:8], c[9][2] = [form.value(form.first_special)] * 4, [math.nan] * 4, -math.inf
            # The denormals of bf16 are left out, since its dot products flush them.
            if self.left != "bf16":
                a[12], c[12] = [x * form.value(1) for x in a[12]], [0] * 16
        return a, b, c

    def negated(self, numbers: list[float], bit: int) -> list[float]:
        """What a lane holds of A or B, so that the modifiers make `numbers` of it."""
        flips = [self.left in FORMATS and mask >> bit & 1 for mask in (self.neg_lo, self.neg_hi)]
        return [-float(x) if flips[e % 2] else x for e, x in enumerate(numbers)]

    def accumulator(self, numbers: list[float], rest: int) -> int:
        if self.targets == GFX11 and width(self.result) == 16:
            return join((put(rest, 16 * self.part, 16, encode(self.result, [x])) for x in numbers), 32)
        return encode(self.result, numbers)

    def lanes(self) -> Iterator[tuple[list[int], list[int]]]:
        """Each lane's A, B, C or indices, and old D; then its D."""
        rng = random.Random(self.name)
        a, b, c = self.operands(rng)
        kept = [[sorted(rng.sample(range(4), 2)) for _ in range(self.depth // 4)] for _ in range(16)]
        bits = self.depth * width(self.left)
        for lane in range(self.wave):
            if self.targets == GFX11 and lane == 16 and self.wave == 32:
                a, b, _ = self.operands(rng)
            i = lane % 16
            own, total = self.depths(lane, bits >> self.sparse), []
            if self.sparse:
                own = [k for k in own if k % 4 in kept[i][k // 4]]
            for row in self.rows(lane):
                terms = [
                    a[row][k] * b[i][k] for k in range(self.depth) if not self.sparse or k % 4 in kept[row][k // 4]
                ]
                addend = (abs(c[row][i]) if self.neg_hi & 4 else c[row][i]) * (-1 if self.neg_lo & 4 else 1)
                total.append(self.trips * sum(terms) + addend + 0.0)
            if self.clamp:
                total = [min(max(x, -(2**31)), 2**31 - 1) for x in total]
            left = encode(self.left, self.negated([a[i][k] for k in own], 0))
            right = encode(self.right, self.negated([b[i][k] for k in self.depths(lane, bits)], 1))
            addends = self.accumulator([c[row][i] for row in self.rows(lane)], 0x3C003C00)
            if self.sparse:
                size = 2 * len(own)
                yield (
                    [left, right, put(0x9C9C9C9C, size * self.part, size, join(own, 2)), addends],
                    [self.accumulator(total, 0)],
                )
            else:
                yield [left, right, addends, join([0x3C003C00] * 8, 32)], [self.accumulator(total, 0x3C003C00)]

    def case(self) -> Case:
        def span(first: int, bits: int) -> str:
            return registers("v", first, max(bits // 32, 1))

        old = self.targets == GFX11
        bits = self.depth * width(self.left) // (1 if old else self.wave // 16)
        size = (32 if old else width(self.result)) * 256 // self.wave
        a, b, c, d = span(8, bits >> self.sparse), span(16, bits), span(24, 32 if self.sparse else size), span(32, size)
        addend = ("1" if self.result == "i32" else "1.0") if self.constant else c
        asm = f"{self.name} {c if self.trips > 1 else d}, {a}, {b}, {addend}"
        if self.part:
            asm += f" index_key:{self.part}" if self.sparse else " op_sel:[0,0,1]"
        for modifier, mask in (("neg_lo", self.neg_lo), ("neg_hi", self.neg_hi)):
            asm += f" {modifier}:[{mask & 1},{mask >> 1 & 1},{mask >> 2}]" * bool(mask)
        asm += " clamp" * self.clamp
        if self.trips > 1:
            # The count comes through a lane, so that the loop stays one.
            asm = f"v_readfirstlane_b32 s4, v1; 1: s_add_u32 s4, s4, 1; {asm}; s_cmp_lt_u32 s4, {self.trips}; s_cbranch_scc1 1b"
        elif self.constant:
            # It ignores EXEC.
            asm = f"s_mov_b32 exec_lo, 0x10; {asm}; s_mov_b32 exec_lo, -1"
        rows: list[Row] = list(self.lanes())
        rule = {"as": self.result if self.result in FORMATS else "bits"}
        outs = c if self.trips > 1 else d
        # The register after D keeps its value.
        after = f"v{32 + size // 32}"
        rows = [([*given, 7], [*expected, 7]) for given, expected in rows]
        return Case(
            self.name,
            asm,
            f"{a} {b} {c} {d} {after}",
            f"{outs} {after}",
            rows,
            targets=self.targets,
            wave=self.wave,
            rule=dict(rule),
        )


def products() -> Iterator[Product]:
    floats = [("f32", "f16"), ("f32", "bf16"), ("f16", "f16"), ("bf16", "bf16")]
    for targets, wave in itertools.product((GFX11, RDNA4), (32, 64)):
        for result, kind in floats:
            plain = (targets, wave, result, kind, kind)
            yield Product(*plain, trips=3 if result == "f32" else 1)
            yield Product(*plain, neg_lo=5, neg_hi=6, part=int(targets == GFX11 and result != "f32"))
            yield Product(*plain, constant=True)
        for kind, depth in [("iu8", 16), ("iu4", 16)] + [("iu4", 32)] * (targets == RDNA4):
            for signs in range(4):
                yield Product(
                    targets, wave, "i32", kind, kind, depth, neg_lo=signs, constant=signs == 2, trips=1 + (signs == 3)
                )
            yield Product(targets, wave, "i32", kind, kind, depth, neg_lo=1, clamp=True)
    for wave in (32, 64):
        for left, right in itertools.product(("fp8", "bf8"), repeat=2):
            yield Product(RDNA4, wave, "f32", left, right, neg_lo=4 * (left == right))
            yield Product(RDNA4, wave, "f32", left, right, 32, True, part=(left == right) * (wave // 16 - 1))
        for result, kind in floats:
            yield Product(RDNA4, wave, result, kind, kind, 32, True)
            yield Product(RDNA4, wave, result, kind, kind, 32, True, neg_lo=1, neg_hi=2, part=wave // 32)
        yield Product(RDNA4, wave, "i32", "iu8", "iu8", 32, True, neg_lo=1, clamp=True)
        for (kind, depth), signs in itertools.product([("iu8", 32), ("iu4", 32), ("iu4", 64)], (1, 2)):
            yield Product(
                RDNA4, wave, "i32", kind, kind, depth, True, neg_lo=signs, part=int(signs == 2 and depth <= wave)
            )


def cases() -> Iterator[Case]:
    yield from (product.case() for product in products())
