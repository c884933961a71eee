from tests.lab.support import run_failing_json
from tests.support import ONEPLY_UCI, run_oneply_error, run_oneply_json


def test_bench_reports_the_resolved_settings():
    (row,) = run_oneply_json("bench", "--device", "CPU", "--positions", "5")
    assert (row["device"], row["precision"], row["positions"]) == ("cpu", "fp32", 5)
    assert 0 < row["median_ms"] <= row["p99_ms"]
    assert row["peak_memory_mb"] > 30
    assert row["partial"] is False


def test_failing_combination_keeps_the_earlier_rows():
    arguments = ["--device", "cpu", "--precision", "fp32", "fp16", "--positions", "2"]
    (row,), stderr = run_failing_json("bench", *arguments)
    assert (row["precision"], row["positions"], row["partial"]) == ("fp32", 2, True)
    assert "fp16" in stderr.splitlines()[-1]


def test_unknown_uci_option_is_named():
    arguments = ["--engine", ONEPLY_UCI, "--engine-option", "Colour=red", "--positions", "1"]
    assert "Colour" in run_oneply_error("bench", *arguments)
