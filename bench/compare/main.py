"""Sets graphrw beside Grappler and a plain copy on published architectures, and prints a Markdown table."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from fnmatch import fnmatch
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import graphrw
import numpy as np

HERE = Path(__file__).resolve().parent
COLUMNS = [
    "model",
    "file, MB",
    "copy, ms",
    "graphrw, ms",
    "Grappler, ms",
    "graphrw, MB",
    "Grappler, MB",
    "ops before",
    "graphrw leaves",
    "Grappler leaves",
    "inference before, ms",
    "after graphrw, ms",
]


def run(*command: object) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{done.args[0]} failed:\n{done.stderr[-2000:]}")
    return done


def measure(output: Path, *command: object) -> tuple[float, float]:
    """The whole process: its least seconds in five runs, and its peak megabytes."""
    seconds = []
    for _ in range(5):
        output.unlink(missing_ok=True)
        start = time.perf_counter()
        run(*command)
        seconds.append(time.perf_counter() - start)
    return min(seconds), int(run("time", "-f", "%M", *command).stderr.split()[-1]) / 1024


def sample(spec: dict[str, Any], rng: np.random.Generator) -> np.ndarray:
    low, high = spec.get("range", [-1, 1])
    values = spec["value"] if "value" in spec else rng.uniform(low, high, spec["shape"])
    return np.asarray(values).astype(spec["dtype"])


def compare(binary: Path, case: dict[str, Any], model: Path, target: str, output: Path) -> dict[str, float]:
    """Print the model's row, and return by how many times graphrw is ahead."""
    peer = json.loads(run(sys.executable, HERE / "peer.py", json.dumps(case), model, target, output).stdout)
    copy_seconds, _ = measure(output, "cp", "--reflink=never", model, output)
    optimize = [binary, "optimize", model, "-o", output, "--target", target, "--outputs", ",".join(case["outputs"])]
    seconds, megabytes = measure(output, *optimize)
    report = json.loads(run(*optimize, "--json").stdout)
    ops = report["after"]["ops"]
    rng = np.random.default_rng(0)
    measured = graphrw.benchmark(model, output, {name: sample(spec, rng) for name, spec in case["inputs"].items()})
    if not measured.agree:
        sys.exit(f"{case['name']}:\n{measured}")
    before, after = measured.before.latency_seconds, measured.after.latency_seconds

    cells = [model.stat().st_size / 2**20, copy_seconds * 1e3, seconds * 1e3, peer["seconds"] * 1e3]
    cells += [megabytes, peer["mb"], report["before"]["ops"], ops, peer["ops"], before * 1e3, after * 1e3]
    print_row([case["name"], *(f"{cell:,}" if isinstance(cell, int) else f"{cell:,.1f}" for cell in cells)])
    return {
        "as fast as Grappler": peer["seconds"] / seconds,
        "fewer ops than Grappler": peer["ops"] / ops,
        "as fast in inference": before / after,
    }


def print_row(cells: list[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev compare", description=__doc__)
    parser.add_argument("binary", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--zoo", type=Path, required=True, help="the folder that keeps the models, 1 GB in all")
    parser.add_argument("--only", nargs="+", default=["*"], metavar="GLOB", help="names of models, as in zoo.py")
    parser.add_argument("--target", choices=["portable", "tensorflow", "onednn"], default="portable")
    args = parser.parse_args()
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0" if args.target == "tensorflow" else "1"

    subprocess.run([sys.executable, HERE / "zoo.py", args.zoo, *args.only], stdout=sys.stderr, check=True)
    manifest = args.zoo / "manifest.json"
    cases = json.loads(manifest.read_text()) if manifest.exists() else []
    cases = [case for case in cases if any(fnmatch(case["name"], glob) for glob in args.only)]
    if not cases:
        sys.exit("no model matches")

    print_row(COLUMNS)
    print_row(["---", *["--:"] * (len(COLUMNS) - 1)])
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "out.pb")
        leads = [compare(args.binary, case, args.zoo / f"{case['name']}.pb", args.target, output) for case in cases]
    means = [f"{geometric_mean(lead[what] for lead in leads):.2f}x {what}" for what in leads[0]]
    print(f"\nGeometric means for `{args.target}`: {', '.join(means)}.")


if __name__ == "__main__":
    main()
