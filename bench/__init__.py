"""Measures the onnxrun command against other runtimes, in turns within one run.

Every measurement is a process of its own, so no runtime's spinning threads are alive while
another is timed. The driver imports only the standard library: Linux counts a parent's memory
into its child's peak.
"""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
