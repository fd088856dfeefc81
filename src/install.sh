#!/bin/sh
# Builds and installs the command, the HIP runtime that `exec` needs, and the C library.
#
#   src/install.sh [PREFIX]     the default is cargo's own, ~/.cargo
set -eu
source=$(dirname "$0")/..
prefix=${1:-${CARGO_HOME:-$HOME/.cargo}}
target=${CARGO_TARGET_DIR:-$source/target}

cargo build --release --locked --manifest-path "$source/Cargo.toml" --target-dir "$target"

install -D -t "$prefix/bin" "$target/release/rdna2ptx"
install -D -m 644 -t "$prefix/include" "$source/src/capi/rdna2ptx.h"
install -D -m 644 -t "$prefix/lib" "$target/release/librdna2ptx.so" "$target/release/librdna2ptx.a"
# In a directory of its own, so that only programs under `exec` find it.
install -D -m 644 -t "$prefix/lib/rdna2ptx" "$target/release/libamdhip64.so"
# The first `exec` gives the library its other names, which a later user may have no right to do.
"$prefix/bin/rdna2ptx" exec -- true
echo "installed $prefix/bin/rdna2ptx" >&2
