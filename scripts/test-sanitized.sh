#!/usr/bin/env bash
# Runs the unit tests, with the kernels' property tests, under AddressSanitizer. Arguments filter them.
set -euo pipefail
cd "$(dirname "$0")/.."

# The sanitizer's flags are unstable, but the stable compiler ships its runtime. Checks that are
# calls compile much faster than inline ones.
export RUSTC_BOOTSTRAP=1
export RUSTFLAGS="--cfg address_sanitizer -Zsanitizer=address -Zub-checks=no \
  -Cllvm-args=-asan-instrumentation-with-call-threshold=0 -Cllvm-args=-asan-stack=0"

# Naming the target keeps the flags from build scripts, and the build apart from the ordinary one.
cargo test --locked --lib --target "$(rustc --print host-tuple)" --target-dir target/sanitized -- "$@"
