"""Cross-compiles the native libraries into build/natives. `make dist` installs the tools and runs this."""

import os
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

import sysroots
from targets import (
    ANDROID_API_LEVEL,
    ANDROID_PAGE_BYTES,
    GLIBC_VERSION,
    MACOS_VERSION,
    ROOT,
    System,
    Target,
    dotted,
    from_command_line,
)

CARGO_TARGET_DIR = ROOT / "target" / "cross"

ANDROID_SIZE_OPTIONS = [
    "-Zlocation-detail=none",  # A panic's file and line go only to standard error, which Android discards.
    "-Cllvm-args=-inline-cold-callsite-threshold=0",  # Paths that report errors need not be fast.
]


@dataclass
class Recipe:
    """How Cargo is called for one target."""

    program: str
    target_option: str
    profile: str = "dist"
    rustc_options: list[str] = field(default_factory=list)
    environment: dict[str, str] = field(default_factory=dict)


def recipe_for(target: Target) -> Recipe:
    """Prepares what a target is linked against."""
    match target.system:
        case System.LINUX:
            return Recipe("cargo-zigbuild", f"{target.triple}.{dotted(GLIBC_VERSION)}")
        case System.WINDOWS:
            return Recipe("cargo-zigbuild", target.triple)
        case System.MACOS:
            # Zig's own linker ignores the deployment target and exports every symbol.
            # The linker also strips, because stripping afterwards can misalign the string table.
            link_arguments = f"-S -x -install_name @rpath/{target.file_name}"
            options = ["-Clinker=rust-lld", "-Cstrip=none", f"-Clink-args={link_arguments}"]
            environment = {"SDKROOT": str(sysroots.macos()), "MACOSX_DEPLOYMENT_TARGET": dotted(MACOS_VERSION)}
            return Recipe("cargo", target.triple, rustc_options=options, environment=environment)
        case System.ANDROID:
            environment = {"RUSTFLAGS": " ".join(ANDROID_SIZE_OPTIONS)}
            return Recipe("cargo", target.triple, "dist-android", android_link_options(target), environment)


def android_link_options(target: Target) -> list[str]:
    """Links with the NDK if one is named, and else against a stand-in."""
    flags = [
        f"-zmax-page-size={ANDROID_PAGE_BYTES}",
        f"-zcommon-page-size={ANDROID_PAGE_BYTES}",
        f"-soname={target.file_name}",
        "--hash-style=both",
        "--build-id=sha1",
        "--no-rosegment",  # The crash reporter of Android 9 and older cannot unwind otherwise.
        "--icf=all",
        "--strip-all",
    ]
    if target.processor == "arm64-v8a":
        flags.append("--fix-cortex-a53-843419")  # Early Cortex-A53 cores get some ADRP sequences wrong.
    if ndk := os.environ.get("ANDROID_NDK_HOME"):
        clang = f"{target.triple.replace('thumbv7neon', 'armv7a')}{ANDROID_API_LEVEL}-clang"
        linker = Path(ndk).resolve() / "toolchains/llvm/prebuilt/linux-x86_64/bin" / clang
        return [f"-Clinker={linker}", f"-Clink-arg=-Wl,{','.join(flags)}"]
    flags += ["--no-as-needed", *(f"-l{name}" for name in sysroots.ANDROID_LIBRARIES)]
    linker_options = ["-Clinker=rust-lld", "-Clinker-flavor=ld.lld", f"-L{sysroots.android(target)}"]
    return [*linker_options, f"-Clink-args={' '.join(flags)}"]


def build(target: Target) -> None:
    """Compiles the standard library and the engine, and copies the result to where Gradle looks."""
    recipe = recipe_for(target)
    command = [
        *(recipe.program, "rustc", "--locked", "--lib", "--crate-type=cdylib"),
        f"--profile={recipe.profile}",
        f"--target={recipe.target_option}",
        f"--target-dir={CARGO_TARGET_DIR}",
        "-Zbuild-std=std,panic_unwind",
        "-Zbuild-std-features=panic-unwind",  # Leaves out backtraces, for which there are no symbols anyway.
        "--",
        *recipe.rustc_options,
    ]
    # Building the standard library is unstable, but then no prebuilt one is needed for each target.
    environment = os.environ | {"RUSTC_BOOTSTRAP": "1"} | recipe.environment
    subprocess.run(command, cwd=ROOT, env=environment, check=True)
    target.library.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(CARGO_TARGET_DIR / target.triple / recipe.profile / target.file_name, target.library)


if __name__ == "__main__":
    for chosen in from_command_line(__doc__):
        build(chosen)
