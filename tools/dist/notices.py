"""Collects the licences of the crates that the native libraries contain, for the jar and the AAR."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path

from targets import NATIVES, ROOT, TARGETS

NOTICES = NATIVES / "FERROLITE-THIRD-PARTY.txt"
LICENCE_FILE_PREFIXES = ("LICENSE", "LICENCE", "COPYING", "NOTICE", "UNLICENSE")

PREFACE = """\
Ferrolite's native libraries contain the crates below. They also contain Rust's standard library
(MIT OR Apache-2.0), and on Android and Windows LLVM's unwinder (Apache-2.0 WITH LLVM-exception).
"""


def cargo(*arguments: str) -> str:
    """Returns what a Cargo command prints."""
    command = ["cargo", *arguments, "--locked"]
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def linked_crates() -> set[str]:
    """The name and version of each crate that ends up in some library."""
    targets = [f"--target={target.triple}" for target in TARGETS.values()]
    tree = cargo("tree", "--edges=normal,no-proc-macro", "--prefix=none", "--no-dedupe", *targets)
    return {line for line in tree.splitlines() if line and not line.startswith("ferrolite ")}


def notices() -> str:
    """Each crate with its licence's name, then each different licence text once."""
    packages = json.loads(cargo("metadata", "--format-version=1"))["packages"]
    by_name = {f"{package['name']} v{package['version']}": package for package in packages}
    listing = []
    crates_by_text = defaultdict(list)
    for crate in sorted(linked_crates()):
        package = by_name[crate]
        listing.append(f"{crate}: {package['license']}, {package['repository']}\n")
        for file in sorted(Path(package["manifest_path"]).parent.iterdir()):
            if file.is_file() and file.name.upper().startswith(LICENCE_FILE_PREFIXES):
                crates_by_text[file.read_text(encoding="utf-8").strip()].append(crate)
    texts = [f"{'=' * 80}\n{', '.join(crates)}\n\n{text}\n" for text, crates in crates_by_text.items()]
    return "\n".join([PREFACE, "".join(listing), *texts])


if __name__ == "__main__":
    NOTICES.write_text(notices(), encoding="utf-8")
