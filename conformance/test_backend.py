"""ONNX's own runner, on the command: `make onnxrun && .cache/venv/bin/python -m pytest conformance`."""

from pathlib import Path

import onnx.backend.test

from conformance.backend import Backend

suite = onnx.backend.test.BackendTest(Backend, __name__)
for line in Path(__file__).with_name("known_failures.txt").read_text().splitlines():
    if line.startswith("test_"):
        name, reason = line.split(maxsplit=1)
        mark = suite.exclude if reason.startswith("by chance") else suite.xfail
        mark(f"^{name}_cpu$")

# The runner cannot compare a sequence that holds a scalar, not even with itself.
suite.xfail("^test_loop16_seq_none_cpu$")

# The runner would write the "real" networks' data into the home folder. TestLight covers them.
globals().update({name: cases for name, cases in suite.test_cases.items() if "RealModel" not in name})
