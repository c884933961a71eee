import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from common.atomic_write import write_atomically
from models.bundled import BUNDLED_WEIGHTS
from models.runtime.conversion_cache import get_converted_path


def test_symlink_and_mode_are_kept():
    target, link = Path("target"), Path("link")
    target.touch(mode=0o640)
    link.symlink_to(target)
    with write_atomically(link) as temporary_path:
        temporary_path.write_text("new")
    assert link.is_symlink()
    assert (target.read_text(), target.stat().st_mode & 0o777) == ("new", 0o640)


def test_failure_keeps_the_old_content():
    Path("file").write_text("old")
    with pytest.raises(ZeroDivisionError), write_atomically(Path("file")) as temporary_path:
        temporary_path.write_text(str(1 / 0))
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


def test_two_threads_convert_one_network_to_int8(monkeypatch, tmp_path):
    from models.runtime import quantization

    barrier, convert_precision = threading.Barrier(2, timeout=60), quantization.convert_precision

    def convert_simultaneously(*arguments):
        convert_precision(*arguments)
        barrier.wait()  # Both temporary files exist before either is renamed.

    monkeypatch.setenv("ONEPLY_CACHE", str(tmp_path))
    monkeypatch.setattr(quantization, "convert_precision", convert_simultaneously)
    with ThreadPoolExecutor(2) as executor:
        first, second = executor.map(get_converted_path, [BUNDLED_WEIGHTS] * 2, ["int8"] * 2)
    assert list(first.parent.iterdir()) == [second]
    convert_precision(BUNDLED_WEIGHTS, Path("expected.onnx"), "int8")
    assert first.read_bytes() == Path("expected.onnx").read_bytes()
