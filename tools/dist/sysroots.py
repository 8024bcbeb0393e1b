"""Stand-ins for Apple's SDK and Android's NDK, made from the sources that come with Zig.

The engine has no C code, so linking needs only the names of the system's libraries, and on Android an unwinder.
"""

import re
import subprocess
from pathlib import Path

import ziglang
from targets import ROOT, Target

ZIG_HOME = Path(ziglang.__path__[0])
SYSROOTS = ROOT / "target" / "dist-sysroots"

ANDROID_LIBRARIES = ["c", "m", "dl", "log"]
UNWINDER_SOURCES = [
    "libunwind.cpp",
    "Unwind-EHABI.cpp",
    "UnwindLevel1.c",
    "UnwindLevel1-gcc-ext.c",
    "UnwindRegistersSave.S",
    "UnwindRegistersRestore.S",
]
UNWINDER_FLAGS = [
    *("-O2", "-g0", "-w", "-fPIC", "-funwind-tables", "-fvisibility=hidden"),
    *("-fno-exceptions", "-fno-rtti", "-fno-stack-protector", "-nostdinc++"),
    *("-DNDEBUG", "-D_LIBUNWIND_IS_NATIVE_ONLY", "-D_LIBUNWIND_HIDE_SYMBOLS"),
    "-D__errno_location=__errno",
]
# Zig has no headers for Android. The unwinder uses only what musl's declare the same way, apart from errno.
MUSL_OPTIONS = {
    "arm64-v8a": ["-target", "aarch64-linux-musl"],
    "armeabi-v7a": ["-target", "arm-linux-musleabi", "-mcpu=generic+v7a+vfp3d16"],
    "x86_64": ["-target", "x86_64-linux-musl"],
}


def zig(*arguments: str | Path, folder: Path) -> None:
    """Runs one of Zig's tools in a folder."""
    subprocess.run([ZIG_HOME / "zig", *arguments], cwd=folder, check=True)


def macos() -> Path:
    """Returns an SDK that lists the symbols of libSystem."""
    sdk = SYSROOTS / "MacOSX.sdk"
    libraries = sdk / "usr" / "lib"
    libraries.mkdir(parents=True, exist_ok=True)
    symbols = (ZIG_HOME / "lib/libc/darwin/libSystem.tbd").read_text()
    # The list is newer than Rust's linker, which knows neither of these processor names.
    symbols = re.sub(r",\s*arm64e\.x1-mac[a-z]+", "", symbols).replace("arm64e-", "arm64-")
    for name in ["System", "c", "m", "iconv"]:
        (libraries / f"lib{name}.tbd").write_text(symbols)
    return sdk


def android(target: Target) -> Path:
    """Returns a folder with LLVM's unwinder and empty system libraries, against which any import links."""
    folder = SYSROOTS / target.name
    folder.mkdir(parents=True, exist_ok=True)
    compiler = ["cc", *MUSL_OPTIONS[target.processor]]

    (folder / "empty.c").touch()
    zig(*compiler, "-c", "empty.c", "-o", "empty.o", folder=folder)
    for name in ANDROID_LIBRARIES:
        zig("ld.lld", "-shared", "-soname", f"lib{name}.so", "empty.o", "-o", f"lib{name}.so", folder=folder)

    unwinder = ZIG_HOME / "lib" / "libunwind"
    for name in UNWINDER_SOURCES:
        source = unwinder / "src" / name
        zig(*compiler, *UNWINDER_FLAGS, f"-I{unwinder}/include", "-c", source, "-o", f"{name}.o", folder=folder)
    zig("ar", "rcs", "libunwind.a", *(f"{name}.o" for name in UNWINDER_SOURCES), folder=folder)
    return folder
