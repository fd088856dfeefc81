"""Adding an opcode takes one row and `cargo build`: follows the example that opens isa/README.md."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
from tools import require, run

ROOT = Path(__file__).resolve().parents[2]
TARGET = ROOT / ".cache" / "new-row"
TABLE = "isa/vector/integer.ron"
PAIRS = [(0, 0), (1, 2), (10, 20), (7, 0), (2**31, 2**31), (2**32 - 1, 1), (2**32 - 1, 2**32 - 1)]

# No assembler knows the instruction, so the kernel spells its word.
KERNEL = """
kernel void average(global const uint* a, global const uint* b, global uint* out) {
    uint i = __builtin_amdgcn_workitem_id_x(), d;
    __asm__(".long WORD" : "={v2}"(d) : "{v0}"(a[i]), "{v1}"(b[i]));
    out[i] = d;
}
"""


def example() -> tuple[str, str, int]:
    """The manual's first row, with its name and its VOP2 opcode number."""
    row = (ROOT / "isa" / "README.md").read_text().partition("```ron\n")[2].partition("```")[0]
    found = re.findall(r'^Row\(name: "(\w+)", enc: "Vop2\(gfx10: (\w+)\)"', row)
    require(found, "isa/README.md does not open with a VOP2 row")
    return row, found[0][0], int(found[0][1], 0)


def compile_kernel(folder: Path, number: int) -> Path:
    source, code = folder / "average.cl", folder / "average.co"
    word = number << 25 | 2 << 17 | 1 << 9 | 256  # v2, v0, v1
    source.write_text(KERNEL.replace("WORD", hex(word)))
    run("clang-22", "-target", "amdgcn-amd-amdhsa", "-mcpu=gfx1030", "-nogpulib", "-O2", source, "-o", code)
    return code


def copy_tree(tree: Path) -> None:
    for name in run("git", "-C", ROOT, "ls-files", "-z").split("\0"):
        if (ROOT / name).is_file():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(ROOT / name, tree / name)


def build(tree: Path) -> Path:
    run("cargo", "build", "--locked", "--manifest-path", tree / "Cargo.toml", "--target-dir", TARGET)
    return TARGET / "debug" / "rdna2ptx"


def require_refusal(reason: str, *command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    require(done.returncode == 1 and reason in done.stderr, f"{command[1]} should say {reason!r}: {done.stderr}")


def check_new_row(folder: Path) -> None:
    """The row that isa/README.md teaches adds an opcode, with no Rust edited."""
    row, name, number = example()
    tree, code, out = folder / "tree", compile_kernel(folder, number), folder / "out.npy"
    inputs = [folder / "a.npy", folder / "b.npy"]
    for path, column in zip(inputs, zip(*PAIRS, strict=True), strict=True):
        np.save(path, np.array(column, np.uint32))
    launch = ["run", str(code), "--grid=1", f"--block={len(PAIRS)}", *(f"in:{path}" for path in inputs)]
    launch.append(f"out:u32:{len(PAIRS)}:{out}")

    # Building before the edit too shows that cargo notices a change to a table alone.
    copy_tree(tree)
    program = build(tree)
    require_refusal("no opcode", program, "isa", name)
    require_refusal("no instruction of gfx1030", program, *launch)

    rows, bracket, rest = (tree / TABLE).read_text().rpartition("]")
    (tree / TABLE).write_text(rows + row + bracket + rest)
    program = build(tree)
    require(TABLE in run(program, "isa", name), f"`isa` does not place {name} in {TABLE}")
    require(f"{name}_e32 v2, v0, v1" in run(program, "disasm", code), f"`disasm` does not show {name}")
    for options in [[], ["--no-opt"]]:
        run(program, *launch, *options)
        got = np.load(out).tolist()
        require(got == [(a + b) // 2 for a, b in PAIRS], f"{options}: the averages of {PAIRS} are not {got}")
