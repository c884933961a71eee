"""Locations of downloaded and converted files."""

import os
from pathlib import Path

import platformdirs


def get_cache_directory() -> Path:
    override = os.environ.get("ONEPLY_CACHE")
    return Path(override) if override else platformdirs.user_cache_path("oneply", appauthor=False)


def get_syzygy_directory() -> Path:
    return get_cache_directory() / "syzygy"
