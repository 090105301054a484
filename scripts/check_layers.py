"""Checks that each folder of src/ includes only those below it, and public headers only each other."""

import re
import sys
from pathlib import Path

LAYERS = (
    "support ir ops formats analysis language engine rules model eval precision pipeline verify report api cli".split()
)


def faults(root: Path) -> list[str]:
    found = []
    for path in sorted([*root.glob("src/**/*.cc"), *root.glob("src/**/*.h"), *root.glob("include/**/*.h")]):
        top, folder = path.relative_to(root).parts[:2]
        # The command is written on the public API, with the help of support/ for its messages.
        allowed = (
            [] if top == "include" else ["support", "cli"] if folder == "cli" else LAYERS[: LAYERS.index(folder) + 1]
        )
        for header in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
            if (root / "src" / header).exists() and header.split("/")[0] not in allowed:
                found.append(f"{path.relative_to(root)} may not include {header}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parent.parent)) or None)
