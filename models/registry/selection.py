"""Which published network suits this machine: for `Model=auto`, and as advice."""

from pathlib import Path

import psutil

from models.options import BUNDLED_MODEL_NAME, LeelaMode, NetworkOptions, count_available_cores
from models.registry.catalog import CATALOG, is_maia
from models.runtime.cuda import find_cuda_problem, has_nvidia_driver

# Strongest first, with the CPU threads that each needs for a move in about 0.3 s.
MIN_THREADS_BY_MODEL = {"BT4": 64, "BT3": 32, "T1-512": 4, "270M": 64, "T1": 1, "136M": 32, "9M": 1}
MEMORY_PER_DOWNLOADED_BYTE = 4  # A file holds 16-bit weights; loading keeps two copies in fp32.
DEFAULT_DOWNLOAD = "T1"
DOWNLOAD_HINT = f"Using the bundled network. For a far stronger one: oneply pull {DEFAULT_DOWNLOAD}"


def select_model(options: NetworkOptions) -> str:
    """Resolve the name auto to the strongest installed network that suits this machine."""
    if not options.is_model_automatic:
        return options.model
    installed_names = {entry.name for entry in CATALOG if entry.path.is_file()}
    names = [name for name in MIN_THREADS_BY_MODEL if name in installed_names]
    return next((name for name in names if _is_suitable(name, options)), BUNDLED_MODEL_NAME)


def select_leela_mode(options: NetworkOptions, path: Path) -> LeelaMode:
    """Maia imitates people only by its policy."""
    if options.leela_mode != "auto":
        return options.leela_mode
    return "policy" if is_maia(path) else "mixed"


def recommend_network() -> str:
    cuda_problem = find_cuda_problem()
    if not cuda_problem:
        name = next((n for n in MIN_THREADS_BY_MODEL if _fits_memory(n)), DEFAULT_DOWNLOAD)
        return f"For this machine's GPU: `oneply pull {name}`."
    advice = f"For this machine ({count_available_cores()}-core CPU): `oneply pull T1`."
    return f"{advice} Its GPU is not used: {cuda_problem}" if has_nvidia_driver() else advice


def _is_suitable(name: str, options: NetworkOptions) -> bool:
    core_count = count_available_cores()
    has_threads = min(options.threads or core_count, core_count) >= MIN_THREADS_BY_MODEL[name]
    return _fits_memory(name) and (has_threads or (options.may_use_gpu and not find_cuda_problem()))


def _fits_memory(name: str) -> bool:
    megabytes = next(entry.megabytes for entry in CATALOG if entry.name == name)
    return psutil.virtual_memory().total >= MEMORY_PER_DOWNLOADED_BYTE * megabytes * 1e6
