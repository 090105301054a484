"""Changes one tensor of weights in each model of a manifest, and checks that `verify` notices.

python conformance/changed_weights.py build/release/graphrw MANIFEST
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import tensorflow.compat.v1 as tf

FEWEST_ELEMENTS = 8  # A smaller constant is more likely a setting than a weight.


def exit_status(*command: object) -> int:
    return subprocess.run(list(map(str, command)), capture_output=True, check=False).returncode


def weights_of(graph: tf.GraphDef) -> list[tf.NodeDef]:
    floats = [node for node in graph.node if node.op == "Const" and node.attr["dtype"].type == tf.float32]
    return [node for node in floats if len(np.unique(tf.make_ndarray(node.attr["value"].tensor))) >= FEWEST_ELEMENTS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("manifest", type=Path)
    arguments = parser.parse_args()
    tried = caught = 0
    with tempfile.TemporaryDirectory() as folder:
        frozen, changed = Path(folder, "frozen.pb"), Path(folder, "changed.pb")
        for case in json.loads(arguments.manifest.read_text()):
            # Optimizing leaves only the weights that reach an output.
            original = arguments.manifest.parent / case["path"]
            if exit_status(arguments.binary, "optimize", original, "-o", frozen, "--verify"):
                continue
            graph = tf.GraphDef.FromString(frozen.read_bytes())
            if not (weights := weights_of(graph)):
                continue
            node = weights[len(weights) // 2]
            tensor = node.attr["value"].tensor
            tensor.CopyFrom(tf.make_tensor_proto(tf.make_ndarray(tensor) * np.float32(1.25)))
            changed.write_bytes(graph.SerializeToString())
            tried += 1
            if exit_status(arguments.binary, "verify", frozen, changed) == 1:
                caught += 1
            else:
                print(f"{case['name']}: a change of {node.name} goes unseen")
    print(f"{caught} of {tried} changes caught")
    sys.exit(not tried or caught < tried)


if __name__ == "__main__":
    main()
