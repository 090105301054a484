"""Runs the binary under test."""

import subprocess
from pathlib import Path


def output_of(binary: Path, *arguments: str | Path) -> str:
    """What the command prints; an error ends the tests with its message."""
    result = subprocess.run([binary, *arguments], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise SystemExit(f"graphrw {arguments[0]} ended with status {result.returncode}: {result.stderr}")
    return result.stdout
