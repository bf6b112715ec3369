"""Takes the measurements of one case, the runtimes in turns."""

import json
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.process import CommandError, execute
from bench.suites import Case
from models import registry

OURS = "onnxrun"
BASELINE = "onnxruntime"
FEWEST_RUNS = 3
# `make bench` builds these.
WORKLOAD_DRIVER = registry.ROOT / ".cache" / "bin" / "workload"
GORGONIA_DRIVER = registry.ROOT / ".cache" / "bin" / "timegorgonia"

# One figure for each runtime.
Figures = dict[str, float]


@dataclass(frozen=True)
class Contest:
    """Who is measured, and for how long."""

    command: Path
    peers: Sequence[str]  # BASELINE comes first.
    rounds: int
    seconds: float  # The time that the baseline runs for, over all rounds of one figure.

    def latency(self, case: Case, threads: int) -> Figures:
        """Return the lowest, over the rounds, of each runtime's median milliseconds per run."""
        if case.workload:
            return self._workload(case, threads)
        runs = 0

        def turn(runtime: str) -> list[float]:
            nonlocal runs
            if runtime == OURS:
                done = execute(
                    self.command, "bench", *case.files, "--threads", threads, "--runs", runs, "--json"
                )
                return [json.loads(done.output)["median_ms"]]
            # The baseline's first turn goes by the clock, and fixes the runs of all later turns.
            length = (
                ["--runs", runs] if runs else ["--runs", FEWEST_RUNS, "--seconds", self.seconds / self.rounds]
            )
            result = _peer(runtime, case, threads, *length)
            runs = int(result["runs"])
            return [result["median_ms"]]

        return self._in_turns(turn)[0]

    def _workload(self, case: Case, threads: int) -> Figures:
        def turn(runtime: str) -> list[float]:
            if runtime not in (OURS, BASELINE):
                raise CommandError(f"{runtime} has no {case.workload} workload")
            driver = [WORKLOAD_DRIVER] if runtime == OURS else [sys.executable, "-m", "bench.workloads"]
            done = execute(*driver, "-threads", threads, case.workload, case.files[0])
            return [json.loads(done.output)["mean_ms"]]

        return self._in_turns(turn)[0]

    def startup(self, case: Case, threads: int) -> list[Figures]:
        """Return the milliseconds to the first answer, and the peak megabytes."""

        def turn(runtime: str) -> list[float]:
            if runtime == OURS:
                done = execute(self.command, *case.files, "--threads", threads)
                return [done.elapsed_ms, done.peak_mb]
            result = _peer(runtime, case, threads, "--startup")
            return [result["first_answer_ms"], result["peak_mb"]]

        turn(BASELINE)  # Nobody pays for bringing the model into the page cache.
        return self._in_turns(turn)

    def _in_turns(self, turn: Callable[[str], list[float]]) -> list[Figures]:
        """Return the lowest of each quantity that a turn measures, since a neighbour only ever adds time.

        The order reverses every round, so a drift in the machine's speed favours nobody.
        """
        order = [*self.peers, OURS]
        samples: dict[str, list[list[float]]] = {runtime: [] for runtime in order}
        for _ in range(self.rounds):
            for runtime in order:
                samples[runtime].append(turn(runtime))
            order.reverse()
        return [
            {runtime: min(row[i] for row in rows) for runtime, rows in samples.items()}
            for i in range(len(samples[OURS][0]))
        ]


def _peer(runtime: str, case: Case, threads: int, *options: object) -> dict[str, float]:
    driver = [GORGONIA_DRIVER] if runtime == "onnx-go" else [sys.executable, "-m", "bench.peer", runtime]
    done = execute(*driver, "--threads", threads, *options, *case.files)
    result: dict[str, float] = json.loads(done.output)
    return result
