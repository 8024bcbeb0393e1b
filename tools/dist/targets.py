"""The platforms that a release has a native library for."""

import argparse
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
NATIVES = ROOT / "build" / "natives"

# The oldest systems that the libraries load on.
GLIBC_VERSION = (2, 17)
MACOS_VERSION = (11, 0)
ANDROID_API_LEVEL = 23

ANDROID_PAGE_BYTES = 16384


class System(Enum):
    """An operating system."""

    LINUX = "linux"
    MACOS = "macos"
    WINDOWS = "windows"
    ANDROID = "android"


@dataclass(frozen=True)
class Target:
    """An operating system and a processor, the latter named as in the jar or the AAR."""

    system: System
    processor: str
    triple: str

    @property
    def name(self) -> str:
        """Such as linux-x86_64."""
        return f"{self.system.value}-{self.processor}"

    @property
    def file_name(self) -> str:
        """What the system calls the library."""
        names = {System.MACOS: "libferrolite.dylib", System.WINDOWS: "ferrolite.dll"}
        return names.get(self.system, "libferrolite.so")

    @property
    def library(self) -> Path:
        """Where Gradle picks the library up."""
        if self.system is System.ANDROID:
            return NATIVES / "aar" / self.processor / self.file_name
        return NATIVES / "jar" / self.name / self.file_name


TARGETS = {
    target.name: target
    for target in [
        Target(System.LINUX, "aarch64", "aarch64-unknown-linux-gnu"),
        Target(System.LINUX, "x86_64", "x86_64-unknown-linux-gnu"),
        Target(System.WINDOWS, "x86_64", "x86_64-pc-windows-gnu"),
        Target(System.MACOS, "aarch64", "aarch64-apple-darwin"),
        Target(System.MACOS, "x86_64", "x86_64-apple-darwin"),
        Target(System.ANDROID, "arm64-v8a", "aarch64-linux-android"),
        Target(System.ANDROID, "armeabi-v7a", "thumbv7neon-linux-androideabi"),
        Target(System.ANDROID, "x86_64", "x86_64-linux-android"),
    ]
}


def dotted(version: tuple[int, ...]) -> str:
    """Writes a version as tools expect it."""
    return ".".join(map(str, version))


def from_command_line(description: str | None) -> list[Target]:
    """Returns the targets that the arguments name, or all."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("targets", nargs="*", default=list(TARGETS), help=f"some of {', '.join(TARGETS)}")
    names = parser.parse_args().targets
    if unknown := [name for name in names if name not in TARGETS]:
        parser.error(f"there is no target {unknown[0]}; choose from {', '.join(TARGETS)}")
    return [TARGETS[name] for name in names]
