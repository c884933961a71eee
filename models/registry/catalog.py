"""The named networks of `oneply pull`, and their paths in the cache."""

from dataclasses import dataclass
from pathlib import Path

from common.cache import get_cache_directory
from common.errors import OneplyError
from models.bundled import BUNDLED_WEIGHTS
from models.move_text.layout import find_model_directory, find_model_file
from models.options import BUNDLED_MODEL_NAME

_DEEPMIND_URL = "https://storage.googleapis.com/searchless_chess/checkpoints"
_DEEPMIND_LICENSE = "CC-BY-4.0, DeepMind Technologies Limited"
_LEELA_LICENSE = "none stated; by the Leela Chess Zero project"


@dataclass(frozen=True)
class CatalogEntry:
    name: str
    url: str
    megabytes: int
    sha256: str | None
    strength: str
    license: str

    @property
    def path(self) -> Path:
        return get_cache_directory() / f"{self.name}.onnx"


CATALOG = (
    CatalogEntry(
        "9M",
        f"{_DEEPMIND_URL}/9M.zip",
        66,
        "e7a62f07c14819ec77433f108d3490599cdf097a49afe64f1be3973d19c34eed",
        "86.2% of puzzles, 2054 v bots",
        _DEEPMIND_LICENSE,
    ),
    CatalogEntry(
        "136M",
        f"{_DEEPMIND_URL}/136M.zip",
        1012,
        "6161d9ab24a7b739a418a1634dd5709733d2b6ebd3a0c2cb6f3ad94f0d649157",
        "92.7% of puzzles, 2156 v bots",
        _DEEPMIND_LICENSE,
    ),
    CatalogEntry(
        "270M",
        f"{_DEEPMIND_URL}/270M.zip",
        2011,
        "96adba9d943fdf5189e3d8cfb15a84ae1a3904b9453d1e8f64e4b1a32decff27",
        "94.2% of puzzles, 2299 v bots",
        _DEEPMIND_LICENSE,
    ),
    CatalogEntry(
        "BT3",
        "https://huggingface.co/lczerolens/BT3-768x15x24h-swa-2790000/resolve/main/model.onnx",
        391,
        None,
        "not measured",
        _LEELA_LICENSE,
    ),
    CatalogEntry(
        "BT4",
        "https://huggingface.co/andyrdt/leela-chess-bt4-onnx/resolve/main/"
        "BT4-1024x15x32h-swa-6147500.onnx",
        741,
        "d869428f55dc27699c0b252cd288e149607f1fd1a3d421ed2e037a4cd1744c44",
        "not measured",
        _LEELA_LICENSE,
    ),
)


def find_catalog_entry(name: str) -> CatalogEntry | None:
    return next((entry for entry in CATALOG if entry.name.lower() == name.lower()), None)


def is_model_name(model: str) -> bool:
    return model.lower() == BUNDLED_MODEL_NAME or find_catalog_entry(model) is not None


def get_model_name(model: str) -> str:
    """Language models have the same few file names, so their directory names them."""
    path = find_network_path(model)
    directory = find_model_directory(path)
    is_generic_name = path.stem.startswith(("model", "decoder_model"))
    return directory.resolve().name if directory and is_generic_name else path.stem


def find_network_path(model: str) -> Path:
    """Return the ONNX file for a name or a path."""
    if model.lower() == BUNDLED_MODEL_NAME:
        return BUNDLED_WEIGHTS
    if entry := find_catalog_entry(model):
        if not entry.path.is_file():
            name = entry.name
            raise OneplyError(f"{name} has not been downloaded. Run `oneply pull {name}`.")
        return entry.path
    path = Path(model).expanduser()
    if model and path.is_dir():
        return find_model_file(path)
    if not path.is_file():
        names = ", ".join([BUNDLED_MODEL_NAME, *(entry.name for entry in CATALOG)])
        raise OneplyError(
            f"There is no network file or name {model!r}. Give an .onnx file, or one of: {names}."
        )
    return path
