#!/usr/bin/env bash
# Runs the tests of the kernels on 32-bit ARM with NEON, under QEMU. It needs what test-qemu.sh does.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/emulation.sh

install_packages qemu-user gcc-arm-linux-gnueabihf libc6-dev-armhf-cross
tests=$(CARGO_TARGET_THUMBV7NEON_UNKNOWN_LINUX_GNUEABIHF_LINKER=arm-linux-gnueabihf-gcc \
  build_cross_tests thumbv7neon-unknown-linux-gnueabihf)
filters=("${KERNEL_TESTS[@]}")
run_tests neon qemu-arm -cpu cortex-a9 -L /usr/arm-linux-gnueabihf "$tests"
