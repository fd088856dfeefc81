"""Floating point on bit patterns, by host arithmetic."""

import bisect
import math
import struct
from dataclasses import dataclass
from fractions import Fraction

from case import ones

CODES = {16: "<e", 32: "<f", 64: "<d"}
FRACTION = {16: 10, 32: 23, 64: 52}


def value(pattern: int, bits: int) -> float:
    return float(struct.unpack(CODES[bits], (pattern & ones(bits)).to_bytes(bits // 8, "little"))[0])


def pattern(number: float, bits: int) -> int:
    """Rounds to nearest even."""
    try:
        return int.from_bytes(struct.pack(CODES[bits], number), "little")
    except OverflowError:
        return pattern(math.copysign(math.inf, number), bits)


def exponent(number: int, bits: int) -> int:
    return (number & ones(bits - 1)) >> FRACTION[bits]


def flushed(number: int, bits: int) -> int:
    return number if exponent(number, bits) else number & 1 << bits - 1


def float_edges(bits: int) -> list[int]:
    """Zeros, the ends of the denormals and the normals, infinities, a quiet NaN, and neighbours of one."""
    sign, infinity, one, least = 1 << bits - 1, pattern(math.inf, bits), pattern(1, bits), 1 << FRACTION[bits]
    positive = [0, 1, least - 1, least, one, one + 1, infinity - 1, infinity, infinity | least >> 1]
    return [*positive, sign, sign | 1, sign | one, sign | infinity, pattern(-math.pi, bits)]


NEAREST, UP, DOWN, TOWARD_ZERO = range(4)


def round_exact(exact: Fraction, bits: int, direction: int = NEAREST, flush: bool = False) -> int:
    """Rounds a nonzero number. With `flush`, it is rounded with an unbounded exponent, and is 0 if not normal then."""
    magnitude, negative = abs(exact), exact < 0
    smallest_normal = Fraction(value(1 << FRACTION[bits], bits))
    scale = Fraction(2) ** (magnitude.numerator.bit_length() - magnitude.denominator.bit_length())
    scale = scale if scale <= magnitude else scale / 2
    ulp = (scale if flush else max(scale, smallest_normal)) / 2 ** FRACTION[bits]
    away = direction == (DOWN if negative else UP)
    rounded = ulp * (round if direction == NEAREST else math.ceil if away else math.floor)(magnitude / ulp)
    infinity = pattern(math.inf, bits)
    if rounded > value(infinity - 1, bits):
        result = infinity - (direction != NEAREST and not away)
    else:
        result = 0 if flush and rounded < smallest_normal else pattern(float(rounded), bits)
    return result | negative << bits - 1


def fused(a: float, b: float, c: float, bits: int, direction: int = NEAREST, flush: bool = False) -> int:
    """a * b + c, rounded once."""
    if not (math.isfinite(a) and math.isfinite(b)):
        return pattern(a * b + c, bits)
    if not math.isfinite(c):
        return pattern(c, bits)
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    if exact == 0:
        return pattern(-(-a * b - c) if direction == DOWN else a * b + c, bits)
    return round_exact(exact, bits, direction, flush)


def signalling(bits: int) -> int:
    return pattern(math.inf, bits) | 1


@dataclass(frozen=True)
class Format:
    """A float of any size. Without `infinities`, only the greatest pattern of each sign is no number."""

    exponent: int
    fraction: int
    infinities: bool = True

    @property
    def bits(self) -> int:
        return 1 + self.exponent + self.fraction

    @property
    def first_special(self) -> int:
        return ones(self.exponent) << self.fraction if self.infinities else ones(self.bits - 1)

    def unbounded(self, size: int) -> float:
        """The value of a pattern without its sign, as if none were special."""
        scale, fraction = size >> self.fraction, size & ones(self.fraction)
        return math.ldexp(
            fraction + (bool(scale) << self.fraction), max(scale, 1) - ones(self.exponent - 1) - self.fraction
        )

    def value(self, number: int) -> float:
        size = number & ones(self.bits - 1)
        special = math.inf if self.infinities and size == self.first_special else math.nan
        return (self.unbounded(size) if size < self.first_special else special) * (
            -1 if number >> self.bits - 1 & 1 else 1
        )

    def truncated(self, number: float) -> int:
        """Rounds a magnitude down, but past the greatest number to the first special pattern."""
        return bisect.bisect_right(range(self.first_special + 1), number, key=self.unbounded) - 1

    def pattern(self, number: float) -> int:
        """Rounds to nearest even."""
        if math.isnan(number):
            return ones(self.bits - 1)
        low = self.truncated(abs(number))
        up = low < self.first_special and (2 * abs(number), low & 1) > (
            self.unbounded(low) + self.unbounded(low + 1),
            0,
        )
        return low + up | (math.copysign(1, number) < 0) << self.bits - 1


FORMATS = {
    "f32": Format(8, 23),
    "f16": Format(5, 10),
    "bf16": Format(8, 7),
    "fp8": Format(4, 3, False),
    "bf8": Format(5, 2),
}
