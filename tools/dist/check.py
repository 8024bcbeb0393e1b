"""Checks that each library in build/natives can load on the oldest system that it is meant for."""

import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import lief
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

NATIVE_JAVA = ROOT / "java/src/main/java/dev/ferrolite/internal/Native.java"
MOST_BYTES = {"android-arm64-v8a": 4_600_000}

SYSTEM_LIBRARIES = {
    System.LINUX: r"lib(c\.so\.6|m\.so\.6|dl\.so\.2|pthread\.so\.0)|ld-linux-[\w-]+\.so\.\d",
    System.MACOS: r"/usr/lib/libSystem\.B\.dylib|@rpath/libferrolite\.dylib",
    System.WINDOWS: r"(advapi32|api-ms-win-[\w-]+|bcryptprimitives|kernel32|ntdll|userenv|ws2_32)\.dll",
    System.ANDROID: r"lib(c|m|dl|log)\.so",
}
ARCHITECTURES = {
    "x86_64": lief.Header.ARCHITECTURES.X86_64,
    "aarch64": lief.Header.ARCHITECTURES.ARM64,
    "arm64-v8a": lief.Header.ARCHITECTURES.ARM64,
    "armeabi-v7a": lief.Header.ARCHITECTURES.ARM,
}


def problems_of(target: Target) -> Iterator[str]:
    """Yields all that is wrong with a target's library."""
    size = target.library.stat().st_size
    if size > MOST_BYTES.get(target.name, size):
        yield f"has {size:,} bytes, but may have {MOST_BYTES[target.name]:,}"
    library = lief.parse(target.library)
    if library.abstract.header.architecture != ARCHITECTURES[target.processor]:
        yield f"is for {library.abstract.header.architecture}"
    for name in library.abstract.libraries:
        if not re.fullmatch(SYSTEM_LIBRARIES[target.system], name, re.IGNORECASE):
            yield f"needs {name}, which is not part of the system"
    yield from missing_methods(function.name for function in library.exported_functions)
    match target.system:
        case System.LINUX:
            yield from linux_problems(library)
        case System.MACOS:
            yield from macos_problems(library, target)
        case System.ANDROID:
            yield from android_problems(library, target)


def missing_methods(exports: Iterable[str]) -> Iterator[str]:
    """Each method that Java declares native must be there."""
    exported = {name.removeprefix("_") for name in exports}  # macOS adds an underscore.
    for method in re.findall(r"static native [^(]+ (\w+)\(", NATIVE_JAVA.read_text()):
        if f"Java_dev_ferrolite_internal_Native_{method}" not in exported:
            yield f"does not export Native.{method}"


def linux_problems(library: lief.ELF.Binary) -> Iterator[str]:
    """Each import must be in the oldest glibc, or be one that the library can do without."""
    for symbol in required_imports(library):
        version = re.fullmatch(r"GLIBC_([\d.]+)", version_of(symbol))
        if not version or tuple(map(int, version[1].split("."))) > GLIBC_VERSION:
            yield f"imports {symbol.name!s}, which glibc {dotted(GLIBC_VERSION)} lacks"


def version_of(symbol: lief.ELF.Symbol) -> str:
    """Such as GLIBC_2.17, or nothing."""
    version = symbol.symbol_version
    return str(version.symbol_version_auxiliary.name) if version and version.has_auxiliary_version else ""


def macos_problems(library: lief.MachO.Binary, target: Target) -> Iterator[str]:
    """The library must not ask for a newer system, and Apple's processors run only signed code."""
    oldest = tuple(library.build_version.minos[:2])
    if oldest > MACOS_VERSION:
        yield f"needs macOS {dotted(oldest)}, not {dotted(MACOS_VERSION)}"
    if target.processor == "aarch64" and not library.has_code_signature:
        yield "is not signed"
    strings = library.symbol_command.strings_offset
    if strings % 8:
        yield f"has its string table at {strings}, but the newest macOS wants a multiple of 8"
    imports = (str(symbol.name).removeprefix("_") for symbol in library.imported_symbols)
    yield from unlisted_imports(imports, "macos-imports.txt", f"macOS {dotted(MACOS_VERSION)}")


def android_problems(library: lief.ELF.Binary, target: Target) -> Iterator[str]:
    """What the dynamic linker of the oldest Android, or of one with large pages, would refuse."""
    imports = (str(symbol.name) for symbol in required_imports(library))
    yield from unlisted_imports(imports, "android-imports.txt", f"API level {ANDROID_API_LEVEL}")
    for segment in library.segments:
        if segment.type == lief.ELF.Segment.TYPE.LOAD and segment.alignment < ANDROID_PAGE_BYTES:
            yield f"has a segment aligned to {segment.alignment} bytes, not {ANDROID_PAGE_BYTES}"
        if segment.type == lief.ELF.Segment.TYPE.TLS:
            yield "has ELF thread-local storage, which needs API level 29"
    tags = lief.ELF.DynamicEntry.TAG
    flags = library.get(tags.FLAGS)
    if library.has(tags.TEXTREL) or (flags and flags.has(lief.ELF.DynamicEntryFlags.FLAG.TEXTREL)):
        yield "has text relocations"
    if not library.has(tags.SONAME) or library.get(tags.SONAME).name != target.file_name:
        yield f"does not have the SONAME {target.file_name}"
    if library.has_section(".symtab"):
        yield "is not stripped"


def unlisted_imports(imports: Iterable[str], list_name: str, oldest_system: str) -> Iterator[str]:
    """The stand-ins that these are linked against let through what the oldest system lacks."""
    allowed = Path(__file__).with_name(list_name).read_text().splitlines()
    for name in imports:
        if name not in allowed:
            yield f"imports {name}; if {oldest_system} has it, add it to {list_name}"


def required_imports(library: lief.ELF.Binary) -> list[lief.ELF.Symbol]:
    """The undefined symbols that are not weak."""
    undefined = (symbol for symbol in library.dynamic_symbols if symbol.shndx == 0)
    return [symbol for symbol in undefined if symbol.binding == lief.ELF.Symbol.BINDING.GLOBAL]


def main() -> int:
    """Prints each library's size and problems, and fails if there are any of the latter."""
    status = 0
    for target in from_command_line(__doc__):
        print(f"{target.name}: {target.library.stat().st_size:,} bytes")
        for problem in problems_of(target):
            print(f"  The library {problem}.")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
