from common.files import get_cache_directory, get_syzygy_directory

__all__ = ["get_cache_directory", "get_syzygy_directory"]
