"""Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), and rocRAND's kernel for it under `rdna2ptx run`."""

import struct
from pathlib import Path

import numpy as np
from tools import RDNA2PTX, ROCRAND, require, run

KERNEL = (
    "_ZN12rocrand_host6detailL15generate_kernelIj20uniform_distributionIjEEEvNS0_27philox4x32_10_device_engineEPT_mT0_"
)
PUBLISHED = [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]  # key 0, counter 0
WORD = 2**32


def words(number: int, count: int) -> list[int]:
    return [number // WORD**i % WORD for i in range(count)]


def block(key: int, counter: int) -> list[int]:
    (k0, k1), (x0, x1, x2, x3) = words(key, 2), words(counter, 4)
    for _ in range(10):
        (high0, low0), (high1, low1) = divmod(0xD2511F53 * x0, WORD), divmod(0xCD9E8D57 * x2, WORD)
        x0, x1, x2, x3 = high1 ^ x1 ^ k0, low1, high0 ^ x3 ^ k1, low0
        k0, k1 = (k0 + 0x9E3779B9) % WORD, (k1 + 0xBB67AE85) % WORD
    return [x0, x1, x2, x3]


def generate(folder: Path, key: int, counter: int, skip: int, count: int, options: list[str]) -> list[int]:
    """Run the kernel. It takes an engine, a buffer, a length, and a distribution that is an empty struct."""
    # The engine is its counter, that counter's block, its key, and how many words of the block are used up.
    engine = struct.pack("<11I4x", *words(counter, 4), *block(key, counter), *words(key, 2), skip)
    out = folder / "stream.npy"
    args = [f"bytes:{engine.hex()}", f"out:u32:{count}:{out}", f"u64:{count}", "bytes:00"]
    run(RDNA2PTX, "run", ROCRAND, "--kernel", KERNEL, "--grid", "3", "--block", "256", *options, *args)
    return [int(word) for word in np.load(out)]


def check_philox(folder: Path) -> None:
    """rocRAND's Philox kernel gives the published stream, and all of an independent one."""
    require(block(0, 0) == PUBLISHED, "the reference itself is wrong")
    # The second starts inside a block, carries through three words of the counter, and ends inside a block.
    for key, counter, skip, count in [(0, 0, 0, 8192), (0x0123456789ABCDEF, 2**96 - 1000, 3, 10_003)]:
        stream = [word for i in range(count // 4 + 2) for word in block(key, counter + i)][skip:][:count]
        for options in [[], ["--no-opt"], ["--schedule", "1"]]:
            got = generate(folder, key, counter, skip, count, options)
            wrong = [i for i, pair in enumerate(zip(got, stream, strict=True)) if pair[0] != pair[1]]
            require(not wrong, f"key {key:#x} {options}: {len(wrong)} words differ, first at {wrong[:5]}")
