"""What LLVM's assembler makes of the cases on one target."""

import re
import subprocess
import tempfile
from pathlib import Path

from case import GFX10, Case

SUFFIX = "(_e32|_e64|_dpp|_sdwa)*"


def names_halves(case: Case, target: str) -> bool:
    """LLVM takes either `v4.l` or `v4` for a 16-bit operand, but not both at once."""
    return bool(re.search(r"v\d+\.[lh]", case.spellings.get(target, case.asm)))


def llvm_mc(target: str, wave: int, halves: bool) -> list[str]:
    features = f"-mattr=+wavefrontsize{wave},{'-+'[halves]}real-true16"
    # Only gfx10 has this bit of a buffer descriptor, and needs it set.
    level = f"--defsym=RESOURCE_LEVEL={(target in GFX10) << 24}"
    return ["llvm-mc-22", "-triple=amdgcn-amd-amdhsa", f"-mcpu={target}", features, level]


def own_line(case: Case, target: str) -> tuple[str, int]:
    """The instruction that a case is for, and which half of it, if it is a dual one."""
    name = case.spellings[target].split()[0] if target in case.spellings else case.mnemonic
    for line in case.program(target):
        for half, text in enumerate(line.split(" :: ")):
            if re.match(rf"{name}{SUFFIX}\b", text):
                return re.sub(r"\b\d[fb]\b", "0", line), half
    raise ValueError(f"the case for {name} does not use it")


def mnemonics(target: str, wave: int, halves: bool, cases: list[Case]) -> list[str | None]:
    """What the target calls each case's opcode, if it has it. Any other complaint is a mistake in the case."""
    lines = [own_line(case, target) for case in cases]
    source = "\n".join(line for line, _ in lines)
    done = subprocess.run(llvm_mc(target, wave, halves), input=source, text=True, capture_output=True, check=False)
    errors = {int(line) - 1: why for line, why in re.findall(r"<stdin>:(\d+):\d+: error: (.*)", done.stderr)}
    if mistakes := [f"{lines[i][0]}: {why}" for i, why in errors.items() if "instruction not supported" not in why]:
        raise ValueError("\n".join([f"on {target}:", *mistakes]))
    texts = iter(re.findall(r"^\t([a-z].*)", done.stdout, re.MULTILINE))
    return [
        None if i in errors else re.sub(f"{SUFFIX}$", "", next(texts).split(" :: ")[half].split()[0])
        for i, (_, half) in enumerate(lines)
    ]


def assemble(target: str, wave: int, halves: bool, cases: list[Case]) -> list[bytes]:
    """Assembles all programs in one run, each after a word that gives its size."""
    lines = []
    for i, case in enumerate(cases):
        lines += [f".long end{i} - start{i}", f"start{i}:", *case.program(target), f"end{i}:"]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cases.o")
        command = [*llvm_mc(target, wave, halves), "-filetype=obj", "-o", str(path)]
        subprocess.run(command, input="\n".join(lines), text=True, check=True)
        subprocess.run(["llvm-objcopy-22", "-O", "binary", "--only-section=.text", path], check=True)
        text = path.read_bytes()
    programs = []
    for _ in cases:
        end = 4 + int.from_bytes(text[:4], "little")
        programs.append(text[4:end])
        text = text[end:]
    return programs
