"""Writes cases.jsonl.gz, which main.rs runs. It needs llvm-mc-22 and llvm-objcopy-22."""

import gzip
import json
from collections import defaultdict
from pathlib import Path

import atomics
import buffers
import control
import extremes
import forms
import lanes
import matrix
import measured
import memory
import modifiers
import narrow
import recorded
import scalar
import vector
from assembler import assemble, mnemonics, names_halves
from case import RDNA4, Case

FAMILIES = [
    recorded,
    forms,
    scalar,
    vector,
    extremes,
    narrow,
    modifiers,
    measured,
    lanes,
    matrix,
    memory,
    atomics,
    buffers,
    control,
]
Shader = dict[str, str | int]


def shader(case: Case, target: str, mnemonic: str, code: bytes) -> Shader:
    # 64 VGPRs, and DX10 clamp and IEEE mode where they can be turned off.
    rsrc1 = 64 // (256 // case.wave) - 1 | (0xC if case.flush else 0xF) << 16 | (target not in RDNA4) * 5 << 21
    # The workgroup's index is asked for.
    rsrc2 = case.scratch | 1 << 7 | case.lds // 512 << 15 | case.rsrc2
    return {
        "mnemonic": mnemonic,
        "target": target,
        "wave": case.wave,
        "rsrc1": rsrc1 | case.rsrc1,
        "rsrc2": rsrc2,
        "code": code.hex(),
    }


def line(case: Case, shaders: list[Shader]) -> str:
    if not shaders:
        raise ValueError(f"no target has {case.mnemonic}")
    launch = {"block": case.block, "rows": len(case.rows), "stride": case.stride}
    given, expected = ([(at, b"".join(values).hex()) for at, values in case.columns(side)] for side in (0, 1))
    contents = {"given": given, "expected": None if case.traps else expected, "rule": case.rule}
    return json.dumps({"shaders": shaders} | launch | contents, separators=(",", ":")) + "\n"


def main() -> None:
    cases = [case for family in FAMILIES for case in family.cases()]
    machines: dict[tuple[str, int, bool], list[Case]] = defaultdict(list)
    for case in cases:
        for target in case.targets:
            machines[target, case.wave, names_halves(case, target)].append(case)
    shaders: dict[int, list[Shader]] = defaultdict(list)
    for machine, group in sorted(machines.items()):
        known = [(case, name) for case, name in zip(group, mnemonics(*machine, group), strict=True) if name]
        for (case, name), code in zip(known, assemble(*machine, [case for case, _ in known]), strict=True):
            shaders[id(case)].append(shader(case, machine[0], name, code))
    text = "".join(line(case, shaders[id(case)]) for case in cases)
    Path(__file__).with_name("cases.jsonl.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    main()
