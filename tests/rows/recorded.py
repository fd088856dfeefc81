"""ALU opcodes whose results were recorded from two emulators.

`recorded.jsonl.gz` has one opcode a line. Its inputs are this project's. None of its results was measured on hardware:
they were recorded on gfx1100 and kept only where tinygrad's emulator and AMD's rocjitsu agree, within the tolerance if
there is one. Rows that exact arithmetic contradicts or the manuals leave open were removed. If a row is shown to be
wrong, the manual wins.
"""

import gzip
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from case import GFX11, RDNA1, RDNA2, RDNA4, Case, Row

TARGETS = {"gfx1010": RDNA1, "gfx1030": RDNA2, "gfx1100": GFX11, "gfx1200": RDNA4}


def row(text: str) -> Row:
    ins, outs = ([int(number, 16) for number in side.split()] for side in text.split("->"))
    return ins, outs


@cache
def recordings() -> dict[str, Case]:
    """By RDNA3's mnemonic, and with its spelling as `asm`."""
    found = {}
    for line in gzip.decompress(Path(__file__).with_name("recorded.jsonl.gz").read_bytes()).splitlines():
        entry = json.loads(line)
        name, ins, outs = entry["name"], " ".join(entry["in"]), " ".join(entry["out"])
        spellings = {target: asm for recorded, asm in entry["asm"].items() for target in TARGETS[recorded]}
        # gfx1010 lacks the dot products that its generation's other targets have.
        if "v_dot" in name and "gfx1030" in spellings:
            spellings[RDNA1[0]] = spellings["gfx1030"]
        rows, asm = [row(text) for text in entry["rows"]], entry["asm"]["gfx1100"]
        found[name] = Case(
            name, asm, ins, outs, rows, name[0] == "s", tuple(spellings), rule=entry["compare"], spellings=spellings
        )
    return found


def cases() -> Iterator[Case]:
    yield from recordings().values()
