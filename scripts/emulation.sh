# shellcheck shell=bash
# What the scripts that run the unit tests on emulated CPUs share.

# This test prints the kernel sets that the CPU has.
readonly WITNESS=cpu::backend::tests::names_parse_back
readonly KERNEL_TESTS=(cpu:: parallel:: ops::{layers,binary,unary,normalize,recurrent,reduce,resize,sliding})

# QEMU has no Cortex-A55, but its A76 has the same instructions.
readonly A55_ID=0x411fd050

fail() {
  echo "$*" >&2
  exit 1
}

install_packages() {
  dpkg --status "$@" &>/dev/null && return
  ((EUID == 0)) || fail "Install these first: apt-get install $*"
  apt-get update --quiet --quiet
  apt-get install --quiet --quiet --yes --no-install-recommends "$@" >&2
}

# Takes further options for Cargo, and prints the path of the test binary.
build_tests() {
  cargo test --locked --lib --no-run --message-format json-render-diagnostics "$@" |
    sed -n 's/.*"executable":"\([^"]*\)".*/\1/p'
}

# No standard library for ARM comes with this version of Rust, so it is built from its sources.
build_cross_tests() {
  PATH=$(make --silent --no-print-directory cross-rust):$PATH RUSTC_BOOTSTRAP=1 \
    CARGO_PROFILE_TEST_OPT_LEVEL=1 CARGO_PROFILE_TEST_DEBUG=0 \
    build_tests -Zbuild-std --target "$1" --target-dir .tools/emulated
}

# Takes the kernel set that must be the CPU's best, and the command that runs the tests on it.
# Those that match the array `filters` run.
run_tests() {
  local best=$1 output
  shift
  echo "Testing $best: ${*:1:3}"
  output=$("$@" --quiet --show-output "$WITNESS" "${filters[@]}" 2>&1) || fail "$output"
  grep -q "Kernel sets: .*\"$best\"]" <<<"$output" || fail "The best kernels were not $best."
  [[ $* != *$A55_ID* ]] || grep -q 'Loads halves: true' <<<"$output" || fail "The A55 got no schedule of its own."
  grep '^test result' <<<"$output"
}
