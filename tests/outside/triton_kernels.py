# mypy: ignore-errors
"""Triton kernels. `triton_kernels.py FOLDER TARGET...` compiles each for targets such as gfx1100 and sm_80.

It writes NAME-TARGET.co or NAME-TARGET.ptx, and NAME-TARGET.json with what a launch needs. Triton needs no GPU for this.
Its language has no types that mypy could check.
"""

import json
import sys
from pathlib import Path

import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def softmax(x, out, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    row = tl.load(x + at, inside, -float("inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(out + at, powers / tl.sum(powers, 0), inside)


@triton.jit
def layer_norm(x, gain, bias, out, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * width + columns, columns < width
    row = tl.load(x + at, inside, 0).to(tl.float32)
    centred = tl.where(inside, row - tl.sum(row, 0) / width, 0)
    unit = centred / tl.sqrt(tl.sum(centred * centred, 0) / width + 1e-5)
    tl.store(out + at, unit * tl.load(gain + columns, inside) + tl.load(bias + columns, inside), inside)


@triton.jit
def matmul(a, b, out, m, n, k, TILE: tl.constexpr, STEP: tl.constexpr):
    rows = (tl.program_id(0) * TILE + tl.arange(0, TILE))[:, None]
    columns = (tl.program_id(1) * TILE + tl.arange(0, TILE))[None, :]
    total = tl.zeros((TILE, TILE), out.dtype.element_ty)
    for first in range(0, k, STEP):
        inner = first + tl.arange(0, STEP)
        left = tl.load(a + rows * k + inner[None, :], (rows < m) & (inner[None, :] < k), 0)
        right = tl.load(b + inner[:, None] * n + columns, (inner[:, None] < k) & (columns < n), 0)
        total = tl.dot(left, right, total, out_dtype=out.dtype.element_ty)
    tl.store(out + rows * n + columns, total, (rows < m) & (columns < n))


@triton.jit
def attention(q, k, v, out, length, scale, TILE: tl.constexpr, STEP: tl.constexpr, WIDTH: tl.constexpr):
    """Causal attention of one head for each y, with a running softmax. TILE and STEP divide the length."""
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    across = tl.program_id(1) * length * WIDTH + tl.arange(0, WIDTH)[None, :]
    queries = tl.load(q + rows[:, None] * WIDTH + across)
    peak, weight = tl.full((TILE,), -float("inf"), tl.float32), tl.zeros((TILE,), tl.float32)
    total = tl.zeros((TILE, WIDTH), tl.float32)
    for first in range(0, (tl.program_id(0) + 1) * TILE, STEP):
        seen = first + tl.arange(0, STEP)
        scores = tl.dot(queries, tl.trans(tl.load(k + seen[:, None] * WIDTH + across))) * scale
        scores = tl.where(seen[None, :] <= rows[:, None], scores, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        powers, decay = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        peak, weight = higher, weight * decay + tl.sum(powers, 1)
        total = tl.dot(powers.to(tl.float16), tl.load(v + seen[:, None] * WIDTH + across), total * decay[:, None])
    tl.store(out + rows[:, None] * WIDTH + across, total / weight[:, None])


@triton.jit(debug=True)
def complaining(x, out, BLOCK: tl.constexpr):
    """It calls the host if a number is negative, or is 1000."""
    numbers = tl.load(x + tl.arange(0, BLOCK))
    tl.device_assert(numbers >= 0, "negative")
    if tl.max(numbers, 0) == 1000:
        tl.device_print("large", numbers)
    tl.store(out + tl.arange(0, BLOCK), 2 * numbers)


# The parameters' types, with `!` on a multiple of 16, and the constants.
KERNELS = {
    "softmax": (softmax, "*fp32! *fp32! i32", [1024]),
    "layer_norm": (layer_norm, "*fp16! *fp16! *fp16! *fp16! i32!", [1024]),
    "matmul": (matmul, "*fp16! *fp16! *fp32! i32 i32! i32!", [64, 32]),
    "matmul_bf16": (matmul, "*bf16 *bf16 *fp32 i32 i32 i32", [32, 32]),
    "matmul_i8": (matmul, "*i8! *i8! *i32! i32 i32! i32!", [32, 32]),
    "attention": (attention, "*fp16! *fp16! *fp16! *fp16! i32! fp32", [64, 32, 32]),
    "complaining": (complaining, "*i32 *i32", [128]),
}


def build(folder, name, target):
    function, parameters, constants = KERNELS[name]
    types, amd = parameters.split(), target.startswith("gfx")
    signature = dict(zip(function.arg_names, [kind.strip("!") for kind in types] + ["constexpr"] * len(constants)))
    # These are the facts that Triton finds out at a launch. On AMD, a small buffer is reached by a descriptor.
    facts = {
        (i,): [["tt.divisibility", 16]] + [["tt.pointer_range", 32]] * (amd and "*" in kind)
        for i, kind in enumerate(types)
        if "!" in kind
    }
    source = ASTSource(function, signature, dict(zip(function.arg_names[len(types) :], constants)), facts)
    if amd:
        kernel = triton.compile(source, GPUTarget("hip", target, 32), {"debug": function.debug})
    else:
        # More stages would need `cp.async`, which the executor lacks.
        kernel = triton.compile(source, GPUTarget("cuda", int(target[3:]), 32), {"num_stages": 1})
    stem = folder / f"{name}-{target}"
    stem.with_suffix(".co" if amd else ".ptx").write_bytes(kernel.asm["hsaco"] if amd else kernel.asm["ptx"].encode())
    launch = {"block": 32 * kernel.metadata.num_warps, "shared": kernel.metadata.shared}
    stem.with_suffix(".json").write_text(json.dumps(launch))


if __name__ == "__main__":
    for target in sys.argv[2:]:
        for name in KERNELS if target.startswith("gfx") else KERNELS.keys() - {"complaining"}:
            build(Path(sys.argv[1]), name, target)
