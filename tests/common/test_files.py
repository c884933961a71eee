import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from common.files import write_atomically
from models.bundled import BUNDLED_WEIGHTS
from models.factory import get_onnx_path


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
    with suppress(OSError), write_atomically(Path("file")) as temporary_path:
        temporary_path.write_text("new")
        assert Path("file").read_text() == "old"
        raise OSError("disk full")
    assert [path.read_text() for path in Path().iterdir()] == ["old"]


@pytest.mark.slow
def test_two_threads_convert_one_network_to_fp16(monkeypatch, tmp_path):
    from models.runtime import precision

    barrier, convert_to_fp16 = threading.Barrier(2, timeout=60), precision.convert_to_fp16

    def convert_simultaneously(*arguments):
        convert_to_fp16(*arguments)
        barrier.wait()  # Both temporary files exist before either is renamed.

    monkeypatch.setenv("ONEPLY_CACHE", str(tmp_path))
    monkeypatch.setattr(precision, "convert_to_fp16", convert_simultaneously)
    with ThreadPoolExecutor(2) as executor:
        first, second = executor.map(get_onnx_path, [BUNDLED_WEIGHTS] * 2, ["fp16"] * 2)
    assert list(first.parent.iterdir()) == [second]
    convert_to_fp16(BUNDLED_WEIGHTS, Path("expected.onnx"))
    assert first.read_bytes() == Path("expected.onnx").read_bytes()
