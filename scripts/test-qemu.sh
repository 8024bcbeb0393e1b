#!/usr/bin/env bash
# Runs the tests of the kernels, and of the operators that have some, on CPUs that QEMU emulates:
# three ARM cores, and an x86-64 one without AVX2.
#
# Usage: scripts/test-qemu.sh [FILTER...]    runs the tests whose names hold a FILTER instead
#
# Needs Debian on x86-64 and micromamba, and installs QEMU and a cross compiler if they are missing.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/emulation.sh

filters=("$@")
((${#filters[@]})) || filters=("${KERNEL_TESTS[@]}" passes::)

install_packages qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross
arm_tests=$(CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
  build_cross_tests aarch64-unknown-linux-gnu)
host_tests=$(build_tests)
run_tests neon qemu-aarch64 -cpu cortex-a53 -L /usr/aarch64-linux-gnu "$arm_tests"
run_tests dotprod qemu-aarch64 -cpu cortex-a76,midr=$A55_ID -L /usr/aarch64-linux-gnu "$arm_tests"
run_tests i8mm qemu-aarch64 -cpu max,pauth=off -L /usr/aarch64-linux-gnu "$arm_tests"
run_tests portable qemu-x86_64 -cpu Nehalem "$host_tests"
