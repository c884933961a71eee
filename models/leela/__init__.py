"""Leela Chess Zero networks: Lc0's own files, and their ONNX exports."""

from pathlib import Path

# The tensor names of `lc0 leela2onnx`, which `graph.py` also uses.
INPUT = "/input/planes"
POLICY, WDL, VALUE, MOVES_LEFT = "/output/policy", "/output/wdl", "/output/value", "/output/mlh"

GZIP_MAGIC = b"\x1f\x8b"
NET_MAGIC = b"\x0d\xc0\x01\x00\x00"  # The first field of the protobuf message.


def is_lc0_file(path: Path) -> bool:
    """By its content too: training networks have no suffix, and browsers may decompress a file."""
    with path.open("rb") as file:
        has_magic = file.read(len(NET_MAGIC)).startswith((GZIP_MAGIC, NET_MAGIC))
    return has_magic or path.name.lower().endswith(".pb.gz")
