"""Measure one other runtime on one model, and print the result as JSON."""

import argparse
import json
import resource
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from bench.process import peak_megabytes
from models.inputs import Feed

WARM_UP_RUNS = 3

Run = Callable[[], object]


def onnxruntime(model: str, feed: Feed, threads: int) -> Run:
    """Load the model with default settings, but for the number of threads."""
    import onnxruntime as ort

    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    session = ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return partial(session.run, [output.name for output in session.get_outputs()], feed)


def openvino(model: str, feed: Feed, threads: int) -> Run:
    """Load the model in float32: by default OpenVINO drops to bfloat16 where the processor has it."""
    # OpenVINO reports nothing when its telemetry package fails to import.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino as ov

    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    request = ov.Core().compile_model(model, "CPU", settings).create_infer_request()
    return partial(request.infer, feed, share_inputs=True, share_outputs=True)


def latency(run: Run, runs: int, seconds: float) -> dict[str, float]:
    """Time at least the given number of runs, and go on until the seconds have passed."""
    for _ in range(WARM_UP_RUNS):
        run()
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < runs or time.perf_counter() < deadline:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return {"median_ms": 1000 * statistics.median(times), "runs": len(times)}


def startup(load: Callable[[], Run]) -> dict[str, float]:
    """Measure what the import, the load and one run add to a Python that has NumPy and the inputs."""
    before = peak_megabytes(resource.getrusage(resource.RUSAGE_SELF))
    start = time.perf_counter()
    run = load()
    run()
    elapsed = time.perf_counter() - start
    after = peak_megabytes(resource.getrusage(resource.RUSAGE_SELF))
    return {"first_answer_ms": 1000 * elapsed, "peak_mb": after - before}


def main() -> None:
    loaders = {loader.__name__: loader for loader in (onnxruntime, openvino)}
    parser = argparse.ArgumentParser(prog="python -m bench.peer", description=__doc__)
    parser.add_argument("runtime", choices=loaders)
    parser.add_argument("model")
    parser.add_argument("inputs", help="an .npz file")
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--runs", type=int, default=1, help="the fewest runs to time")
    parser.add_argument("--seconds", type=float, default=0, help="the least time to run for")
    parser.add_argument("--startup", action="store_true", help="measure the first answer instead")
    args = parser.parse_args()

    load = partial(loaders[args.runtime], args.model, dict(np.load(args.inputs)), args.threads)
    print(json.dumps(startup(load) if args.startup else latency(load(), args.runs, args.seconds)))


if __name__ == "__main__":
    main()
