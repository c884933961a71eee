import importlib.util
import shutil
import tarfile

import pytest

from tests.support import ROOT, skip_or_fail

RELEASE_DIRECTORY = ROOT / "tests/data/release-0.3.0"


@pytest.fixture
def torch():
    if not importlib.util.find_spec("torch"):
        skip_or_fail("needs the train extra")
    return importlib.import_module("torch")


@pytest.fixture
def training_directory(tmp_path):
    """A shard, checkpoint.pt and network.onnx, all written by release 0.3.0.

    The network has width 4 and 1 layer, and has had 147 steps (441 positions, 3.009 s).
    """
    directory = tmp_path / "training"
    shutil.copytree(RELEASE_DIRECTORY / "shards", directory / "shards")
    with tarfile.open(RELEASE_DIRECTORY / "training.tar.xz") as archive:
        archive.extractall(directory)
    return directory
