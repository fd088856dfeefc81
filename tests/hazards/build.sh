#!/usr/bin/env bash
# Rebuilds the code objects here from their sources.
set -euo pipefail
cd "$(dirname "$0")"
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

# assemble NAME TARGET WAVE
assemble() {
    local buffer='.size: 8, .value_kind: global_buffer, .address_space: global'
    {
        cat kernel.inc "$1.s"
        printf '%s\n' .amdgpu_metadata --- 'amdhsa.version: [1, 2]' "amdhsa.target: amdgcn-amd-amdhsa--$2" amdhsa.kernels:
        sed -En 's/^begin (\w+).*/\1/p' "$1.s" | while read -r name; do
            echo "  - {.name: $name, .symbol: $name.kd, .wavefront_size: $3, .max_flat_workgroup_size: 1024," \
                ".kernarg_segment_size: 20, .kernarg_segment_align: 8, .sgpr_count: 48, .vgpr_count: 16," \
                ".group_segment_fixed_size: 0, .private_segment_fixed_size: 0, .args: [{.offset: 0, $buffer}," \
                "{.offset: 8, $buffer}, {.offset: 16, .size: 4, .value_kind: by_value}]}"
        done
        printf '%s\n' ... .end_amdgpu_metadata
    } | llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu="$2" -mattr="+wavefrontsize$3" --defsym "WAVE=$3" -filetype=obj -o "$work/o"
    ld.lld-22 -shared "$work/o" -o "$1.co"
}

# compile NAME TARGET FLAG... NAME starts with the source's. Without a unit id, the output does not depend on the source's path.
compile() {
    clang-22 -x hip --offload-arch="$2" --offload-device-only --no-gpu-bundle-output -nogpulib -nogpuinc \
        -fuse-cuid=none "${@:3}" "${1%%_*}.hip" -o "$1.co"
}

for name in flow lanes memory numbers; do assemble $name gfx1030 32; done
assemble rdna1 gfx1010 32
assemble wave64 gfx1030 64
compile compiled gfx1030 -O2
compile compiled_o0 gfx1030 -O0
compile compiled_wave64 gfx1030 -O2 -mwavefrontsize64
compile compiled_gfx1100 gfx1100 -O2
compile compiled_gfx1200 gfx1200 -O1
compile calls gfx1030 -O2
compile calls_o0 gfx1100 -O0
compile calls_wave64 gfx1100 -O3 -mwavefrontsize64
compile calls_stripped gfx1200 -O1
llvm-strip-22 calls_stripped.co
compile calls_leaves gfx1100 -O2 -DLEAVES_ONLY
compile calls_synchronizing gfx1010 -O2 -DSYNCHRONIZING
compile ordering gfx1030 -O2 -w
compile ordering_cumode gfx1030 -O2 -w -mcumode
compile ordering_gfx1200 gfx1200 -O2 -w
chmod a-x ./*.co
