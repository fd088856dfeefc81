"""Has ptxas compile the PTX of every case in tests/rows/."""

import gzip
import json
import re
from pathlib import Path

from tools import RDNA2PTX, each, require, run

CASES = Path(__file__).resolve().parents[1] / "rows" / "cases.jsonl.gz"
PER_MODULE = 100


def check_rows(folder: Path) -> None:
    """ptxas accepts the PTX of every row's cases: optimized for sm_75, and in lockstep for sm_80 or sm_90."""
    cases = [json.loads(line) for line in gzip.decompress(CASES.read_bytes()).splitlines()]
    require(cases, f"no cases in {CASES}")

    def check(first: int) -> None:
        # ptxas judges an instruction by the version that its module declares, so only equal headers share a module.
        modules: dict[tuple[int, str], list[str]] = {}
        for index, case in enumerate(cases[first : first + PER_MODULE], first):
            code = folder / f"{index}.bin"
            # Generations share their rows, so they take turns.
            case |= case["shaders"][index % len(case["shaders"])]
            code.write_bytes(bytes.fromhex(case["code"]))
            shader = [f"--arch={case['target']}", *(f"--{key}={case[key]}" for key in ("wave", "rsrc1", "rsrc2"))]
            for sm, option in ((75, f"--block={case['block']}"), ((80, 90)[index % 2], "--no-opt")):
                ptx = run(RDNA2PTX, "translate", code, "--raw", *shader, "--guest-bits=32", f"--sm={sm}", option)
                header, end, body = ptx.partition(".address_size 64\n")
                renamed = re.sub(r"\bmain\b|\$\w+", rf"\g<0>_{case['mnemonic']}_{index}", body)
                require(".entry main_" in renamed, f"{case['mnemonic']} has no entry")
                modules.setdefault((sm, header + end), []).append(renamed)
        for number, ((sm, header), bodies) in enumerate(modules.items()):
            module = folder / f"{first}-{number}.ptx"
            module.write_text(header + "".join(bodies))
            run("ptxas", f"-arch=sm_{sm}", "-O0", module, "-o", module.with_suffix(".cubin"))

    each(check, range(0, len(cases), PER_MODULE))
