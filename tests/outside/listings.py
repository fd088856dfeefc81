"""llvm-objdump as the judge of `disasm` on compiled code. `decoder` tries the encodings that compilers do not use."""

from pathlib import Path

from tools import RDNA2PTX, each, extract_rocrand, instructions, require, run, suite


def check_disasm(folder: Path) -> None:
    """`disasm` spells every instruction of rocRAND and the kernel suite as llvm-objdump does."""

    def check(path: Path) -> None:
        ours, llvm = instructions(run(RDNA2PTX, "disasm", path)), instructions(run("llvm-objdump-22", "-d", path))
        require(llvm, f"{path.name}: llvm-objdump found no instructions")
        wrong = [f"  {at:#x}: {ours.get(at)}, not {llvm.get(at)}" for at in ours | llvm if ours.get(at) != llvm.get(at)]
        require(not wrong, "\n".join([f"{path.name}: {len(wrong)} of {len(llvm)} instructions differ", *wrong[:5]]))

    each(check, [extract_rocrand(folder), *suite()])
