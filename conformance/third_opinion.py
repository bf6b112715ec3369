"""Compare ONNX Runtime with the reference implementations on random graphs.

    go test ./exec/cpu -run RandomGraphs -graphs 3000 -save /tmp/graphs
    python -m conformance.third_opinion /tmp/graphs

It prints each disagreement and a count of each outcome. A disagreement is for
reading, and need not be a fault of ours, so it does not change the exit status.
"""

import argparse
import collections
from pathlib import Path

import numpy as np
import onnxruntime


def difference(session: onnxruntime.InferenceSession, trial: dict[str, np.ndarray]) -> str:
    """Describe the first output that differs from the trial's, or return ""."""
    results = session.run(None, {port.name: trial[port.name] for port in session.get_inputs()})
    for port, got in zip(session.get_outputs(), results, strict=True):
        want = trial[port.name]
        if got.shape != want.shape:
            return f"{port.name} has shape {got.shape}, and {want.shape} in the reference"
        distance = np.abs(got - want).max(initial=0)
        if not distance <= trial["tolerance"] * (1 + np.abs(want).max(initial=0)):
            return f"{port.name} is off by {distance:.3g}"
    return ""


def judge(folder: Path, options: onnxruntime.SessionOptions) -> str:
    """Return the outcome for a model's first trial, whose tensors are not empty."""
    try:
        session = onnxruntime.InferenceSession(
            folder / "model.onnx", options, providers=["CPUExecutionProvider"]
        )
        found = difference(session, dict(np.load(folder / "0.npz")))
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        print(f"{folder.name}: refused: {str(error).strip()[-120:]}")
        return "refused"
    if found:
        print(f"{folder.name}: differs: {found}")
    return "differs" if found else "agrees"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("graphs", type=Path, help="the folder given to -save")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    folders = sorted(parser.parse_args().graphs.iterdir(), key=lambda folder: int(folder.name))
    print(dict(collections.Counter(judge(folder, options) for folder in folders)))


if __name__ == "__main__":
    main()
