"""The named networks of `oneply pull`, and their paths in the cache."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from common.errors import OneplyError
from common.files import get_cache_directory
from models.bundled import BUNDLED_WEIGHTS
from models.move_text import find_model_file
from models.options import AUTO_MODEL_NAME, BUNDLED_MODEL_NAME

_DEEPMIND_URL = "https://storage.googleapis.com/searchless_chess/checkpoints"
_LEELA_URL = "https://storage.lczero.org/files/networks-contrib"
_MAIA_URL = "https://github.com/CSSLab/maia-chess/releases/download/v1.0"
_DEEPMIND_LICENSE = "CC-BY-4.0, DeepMind Technologies Limited"
_LEELA_LICENSE = "none stated; by the Leela Chess Zero project"
_MAIA_LICENSE = "GPL-3.0, the Maia Chess authors"
_MAIA_HASHES = {
    1100: "e1cf1cd0c96b8a4fa6a275f4b9fd54ed1ffebf9fe44641b9fceded310e9619c4",
    1200: "ead4ba953f233ae732999ebc1e2b675378148527ebcfad2f0acbc5e4c224d98e",
    1300: "36195f87bf4761834baa0bf87472b18509a7261a9d7d6f1a8443261369a733f2",
    1400: "d5353ea6766356dad2d28920c6692f37a5f30963767f1a3105d33b4d0af011e8",
    1500: "35ab6f20421d59e1df3b17c5a5016947af4c6761368ef84044a9a9c7619a9a00",
    1600: "d2c9e5948581acf4b9fc0b1e720c5dc0fe64ce80cfc4a239d3f8a42e1176c876",
    1700: "d277eacd792d340a30abb464dc65127254e65cac57abca17facc469889b96478",
    1800: "0031ad7c4256b1fd09fbebd28418d644d68b26cd2a45df4967ccf5c7ec9c4965",
    1900: "e2f565f42d7cd9f122557e6dc4eb84e5bbaedceda1d404dc485d3611c7c97a12",
}
_MAX_MAIA_BYTES = 2_000_000


@dataclass(frozen=True)
class CatalogEntry:
    name: str
    url: str
    megabytes: int
    sha256: str
    strength: str
    license: str

    @property
    def is_checkpoint(self) -> bool:
        """DeepMind's, which is installed as ONNX. Lc0's files are installed unchanged."""
        return self.url.endswith(".zip")

    @property
    def path(self) -> Path:
        """Release 0.4.0 installed every network as ONNX."""
        onnx_path = get_cache_directory() / f"{self.name}.onnx"
        is_onnx = self.is_checkpoint or onnx_path.is_file()
        return onnx_path if is_onnx else get_cache_directory() / f"{self.name}.pb.gz"


CATALOG = (
    CatalogEntry(
        "T1",
        f"{_LEELA_URL}/t1-256x10-distilled-swa-2432500.pb.gz",
        37,
        "bc27a6cae8ad36f2b9a80a6ad9dabb0d6fda25b1e7f481a79bc359e14f563406",
        "92% of puzzles",
        _LEELA_LICENSE,
    ),
    CatalogEntry(
        "T1-512",
        f"{_LEELA_URL}/t1-512x15x8h-distilled-swa-3395000.pb.gz",
        150,
        "1fdb1519e5b02e03f1d9201ec8eb95f640e32cc6459a4f14c0eab6890dc097e8",
        "not measured",
        _LEELA_LICENSE,
    ),
    CatalogEntry(
        "BT3",
        f"{_LEELA_URL}/BT3-768x15x24h-swa-2790000.pb.gz",
        191,
        "e3067757d1fc2dfc66947b21d15ace0cedf4c54254fc1de83d77c378a3e8b8e1",
        "not measured",
        _LEELA_LICENSE,
    ),
    CatalogEntry(
        "BT4",
        f"{_LEELA_URL}/BT4-1024x15x32h-swa-6147500-policytune-332.pb.gz",
        383,
        "e6ada9d6c4a769bfab3aa0848d82caeb809aa45f83e6c605fc58a31d21bdd618",
        "not measured",
        _LEELA_LICENSE,
    ),
    CatalogEntry(
        "9M",
        f"{_DEEPMIND_URL}/9M.zip",
        66,
        "e7a62f07c14819ec77433f108d3490599cdf097a49afe64f1be3973d19c34eed",
        "87% of puzzles",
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
    *(
        CatalogEntry(
            f"maia-{rating}",
            f"{_MAIA_URL}/maia-{rating}.pb.gz",
            1,
            sha256,
            f"imitates people rated {rating}",
            _MAIA_LICENSE,
        )
        for rating, sha256 in _MAIA_HASHES.items()
    ),
)


def find_catalog_entry(name: str) -> CatalogEntry | None:
    return next((entry for entry in CATALOG if entry.name.lower() == name.lower()), None)


def is_model_name(model: str) -> bool:
    is_built_in = model.lower() in (AUTO_MODEL_NAME, BUNDLED_MODEL_NAME)
    return is_built_in or find_catalog_entry(model) is not None


def is_maia(path: Path) -> bool:
    """By its name, or by its hash if it was renamed."""
    return "maia" in path.name.lower() or (
        path.stat().st_size < _MAX_MAIA_BYTES
        and hashlib.sha256(path.read_bytes()).hexdigest() in _MAIA_HASHES.values()
    )


def find_network_path(model: str) -> Path:
    """Return the file for a name or a path. `select_model` resolves the name auto."""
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
        names = ", ".join([AUTO_MODEL_NAME, BUNDLED_MODEL_NAME, *(e.name for e in CATALOG)])
        raise OneplyError(
            f"There is no network file or name {model!r}. Give an .onnx or .pb.gz file, or one "
            f"of: {names}."
        )
    return path
