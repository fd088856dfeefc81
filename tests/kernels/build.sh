#!/usr/bin/env bash
# Compiles the kernels here: with clang into code objects, and with nvcc into PTX.
#
#   build.sh [amd] [nvidia]     both sides if neither is named
#
# The defaults rebuild the files that are checked in. For another build, set OUT and point the tests at it:
#
#   ARCH=gfx1010 WAVE=64 OPT=-O1 OUT=$PWD/target/w64 tests/kernels/build.sh amd
#   RDNA2PTX_KERNELS=$PWD/target/w64 cargo test --test kernels
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
: "${ARCH:=gfx1030}" "${WAVE:=32}" "${OPT:=-O3}" "${VERSION:=5}" "${CLANG:=clang-22}" "${NVCC:=nvcc}"

amd() {
    local out=${OUT:-$here/$ARCH} wave=-mno-wavefrontsize64
    [[ $WAVE == 64 ]] && wave=-mwavefrontsize64
    mkdir -p "$out"
    for source in "$here"/*.cu; do
        # OPT may hold several flags. Without a unit id, the output does not depend on the source's path.
        # shellcheck disable=SC2086
        "$CLANG" -x hip --offload-arch="$ARCH" --offload-device-only --no-gpu-bundle-output -nogpulib -nogpuinc \
            -fuse-cuid=none -mcode-object-version="$VERSION" -DCODE_OBJECT_VERSION="$VERSION" $wave $OPT \
            "$source" -o "$out/$(basename "$source" .cu).co"
    done
    chmod a-x "$out"/*.co
}

nvidia() {
    local out=${OUT:-$here/nvcc}
    mkdir -p "$out"
    for source in "$here"/*.cu; do
        "$NVCC" -ptx -arch=sm_90 "$source" -o "$out/$(basename "$source" .cu).ptx"
    done
}

(($#)) || set -- amd nvidia
for side; do
    case $side in
    amd | nvidia) $side ;;
    *) echo "usage: $0 [amd] [nvidia]" >&2 && exit 2 ;;
    esac
done
