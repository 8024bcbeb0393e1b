#!/usr/bin/env bash
# Runs the crate's unit tests on an emulated Sapphire Rapids, so that the AVX-512 and AVX-VNNI kernels
# are tested on a CPU without them. QEMU emulates neither, so this boots Linux in Bochs, from a disc
# that holds a static test binary.
#
# Usage: scripts/test-bochs.sh [FILTER...]    runs the tests whose names hold a FILTER, or all
#
# Needs Debian 12 on x86-64 with current package lists, and installs its tools if they are missing.
# TIME_LIMIT is the most seconds that the emulation may take.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/emulation.sh

readonly WORK=$PWD/.tools/bochs
readonly BOCHS=$WORK/emulator
readonly TIME_LIMIT=${TIME_LIMIT:-1800}

# AVX-VNNI needs Bochs 3, so this unpacks that of Debian 13, from the mirror that apt already uses.
fetch_bochs() {
  [[ -x $BOCHS/usr/bin/bochs-bin ]] && return
  local mirror
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
  rm -rf "$BOCHS"
  mkdir -p "$WORK"
  mmdebstrap --quiet --variant=extract --include=base-files,bochs,bochs-term,bochsbios,vgabios \
    trixie "$BOCHS" "$mirror"
}

# Unpacks Linux and its boot loader, without installing them.
fetch_boot_files() (
  [[ -f $WORK/disc/vmlinuz ]] && return
  rm -rf "$WORK/packages"
  mkdir -p "$WORK/packages" "$WORK/disc/isolinux"
  cd "$WORK/packages"
  linux=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ { print $2 }')
  apt-get download "$linux" isolinux syslinux-common
  for package in *.deb; do
    dpkg --extract "$package" .
  done
  cp usr/lib/ISOLINUX/isolinux.bin usr/lib/syslinux/modules/bios/ldlinux.c32 ../disc/isolinux
  cp boot/vmlinuz-* ../disc/vmlinuz
  rm -rf "$WORK/packages"
)

# Prints the path of a static test binary. Level 1 builds quickly, yet spares the emulator the
# calls of an unoptimized build. Debug assertions stay on.
build_static_tests() {
  CARGO_PROFILE_TEST_OPT_LEVEL=1 CARGO_PROFILE_TEST_DEBUG=0 CARGO_INCREMENTAL=0 \
    RUSTFLAGS=-Ctarget-feature=+crt-static \
    build_tests --target x86_64-unknown-linux-gnu --target-dir "$WORK/target"
}

# Builds the program that Linux starts. Were that the tests, Linux would panic when they end, and
# drop what the serial port has not yet sent.
build_init() {
  rustc --edition 2024 -Ctarget-feature=+crt-static -Cstrip=symbols -o "$WORK/root/init" - <<'RUST'
fn main() {
    let status = std::process::Command::new("/tests").args(std::env::args().skip(1)).status();
    println!("\n{}.\nEnd of the run.", status.expect("the tests start"));
    loop {
        std::thread::park();
    }
}
RUST
}

make_disc() (
  binary=$1
  shift
  cd "$WORK"
  mkdir -p root/tmp
  strip -o root/tests "$binary"
  build_init
  (cd root && find . | cpio --quiet --create --format newc) >disc/initrd
  # `clearcpuid` keeps Linux away from features that Bochs emulates badly.
  # The documentation test reads the repository, which is not on the disc.
  echo "default /vmlinuz initrd=/initrd console=ttyS0,115200 quiet mitigations=off" \
    "cryptomgr.notests clearcpuid=xsaves,xsavec,fsrm,pku" \
    "-- --nocapture --test-threads=1 --color=never --skip ops::documentation" \
    "${*:+$WITNESS $*}" >disc/isolinux/isolinux.cfg
  genisoimage -quiet -o disc.iso -b isolinux/isolinux.bin -c isolinux/boot.cat \
    -no-emul-boot -boot-load-size 4 -boot-info-table disc
)

# Leaves what the tests print in serial.txt.
emulate() {
  cd "$WORK"
  cat >bochsrc <<SETTINGS
megs: 1024
cpu: model=sapphire_rapids, ips=100000000
romimage: file=$BOCHS/usr/share/bochs/BIOS-bochs-legacy
vgaromimage: file=$BOCHS/usr/share/vgabios/vgabios.bin
ata0-master: type=cdrom, path=disc.iso, status=inserted
boot: cdrom
com1: enabled=1, mode=file, dev=serial.txt
display_library: term
sound: driver=dummy
speaker: enabled=0
log: bochs.log
SETTINGS
  local libraries=$BOCHS/usr/lib/x86_64-linux-gnu
  : >serial.txt
  TERM=xterm LTDL_LIBRARY_PATH=$libraries/bochs/plugins BXSHARE=$BOCHS/usr/share/bochs \
    "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries:$libraries/pulseaudio" \
    "$BOCHS/usr/bin/bochs-bin" -q -f bochsrc </dev/null &>screen.txt &
  bochs_pid=$!
  disown
  # Bochs never exits by itself.
  trap 'kill -KILL "$bochs_pid" 2>/dev/null || true' EXIT
  local deadline=$((SECONDS + TIME_LIMIT))
  until grep -qE 'End of the run|Kernel panic' serial.txt; do
    kill -0 "$bochs_pid" 2>/dev/null || fail "Bochs stopped: see $WORK/bochs.log and screen.txt."
    ((SECONDS < deadline)) || fail "No result after $TIME_LIMIT s: see $WORK/serial.txt."
    sleep 1
  done
}

report() {
  tr -d '\r' <"$WORK/serial.txt" | sed -z 's/comparing [a-z0-9]* with the reference\n//g'
  grep -q 'Kernel sets: .*avxvnni.*avx512vnni' "$WORK/serial.txt" || fail "A kernel set did not run."
  grep -q '^exit status: 0\.' "$WORK/serial.txt" || fail "The tests failed."
}

install_packages genisoimage cpio mmdebstrap
fetch_bochs
fetch_boot_files
binary=$(build_static_tests)
make_disc "$binary" "$@"
echo "Starting Bochs. To follow it: tail -f $WORK/serial.txt"
emulate
report
