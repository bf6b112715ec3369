"""Tests of the arithmetic and the page editing behind the published tables."""

from pathlib import Path

import pytest

from bench import report
from bench.measure import BASELINE, OURS

TWICE_AS_SLOW = report.Row("slow", 1, {OURS: 20, BASELINE: 10})
EIGHT_TIMES_AS_FAST = report.Row("fast", 1, {OURS: 0.125, BASELINE: 1})


def test_table_summarizes_each_thread_count_apart() -> None:
    threaded = report.Row("slow", 2, {OURS: 1500, BASELINE: 100})
    lines = report.table([TWICE_AS_SLOW, threaded, EIGHT_TIMES_AS_FAST], [BASELINE], "ms").splitlines()
    assert lines[2:] == [
        "| slow | 1 | 20.0 | 10.0 | 2.00 |",
        "| fast | 1 | 0.125 | 1.00 | 0.12 |",
        "| **geometric mean** | 1 |  |  | **0.50** |",
        "| **worst** | 1 |  |  | **2.00** |",
        "| slow | 2 | 1,500 | 100 | 15.00 |",
    ]


def test_table_has_no_mean_when_a_model_failed() -> None:
    text = report.table([TWICE_AS_SLOW, EIGHT_TIMES_AS_FAST, report.Row("broken", 1, None)], [BASELINE], "ms")
    assert "| broken | 1 | failed |" in text
    assert "mean" not in text


def test_publish_changes_only_its_own_block(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    page = tmp_path / "performance.md"
    monkeypatch.setattr(report, "PAGE", page)
    report.publish("nine", "stale")
    report.publish("int8", "kept")
    before = page.read_text() + "Prose.\n"
    page.write_text(before)

    report.publish("nine", "fresh")
    assert "<!-- begin bench nine -->\nfresh\n<!-- end bench nine -->" in page.read_text()
    assert page.read_text() == before.replace("stale", "fresh")
