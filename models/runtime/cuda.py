"""Checks the requirements of CUDA: the package, the driver and the GPU."""

import contextlib
import ctypes
import importlib.metadata
import io
import sys

import onnxruntime

INSTALL_HINT = "Run `make gpu` in a clone, or see 'The GPU build' in docs/installation.md."
MIN_CUDA_VERSION = 13_000  # Driver 580.
MIN_COMPUTE_CAPABILITY = (7, 5)  # Turing.
_COMPUTE_CAPABILITY_ATTRIBUTES = (75, 76)  # CUdevice_attribute: major, minor.


def has_nvidia_driver() -> bool:
    return _load_driver() is not None


def find_cuda_problem() -> str | None:
    driver = _load_driver()
    if driver and (problem := _check_hardware(driver)):  # No package would help.
        return problem
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        if any(importlib.metadata.distributions(name="onnxruntime-gpu")):
            return f"the onnxruntime package has overwritten onnxruntime-gpu. {INSTALL_HINT}"
        return f"onnxruntime-gpu is not installed. {INSTALL_HINT}"
    if not driver:
        return "no NVIDIA driver was found. Install version 580 or later."
    with contextlib.redirect_stdout(io.StringIO()):  # It prints, and stdout may be a UCI stream.
        onnxruntime.preload_dlls()
    return None


def _load_driver() -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return None


def _check_hardware(driver: ctypes.CDLL) -> str | None:
    device, version, major, minor = (ctypes.c_int() for _ in range(4))
    if status := driver.cuInit(0) or driver.cuDeviceGet(ctypes.byref(device), 0):
        return f"the NVIDIA driver found no usable GPU (CUDA error {status})."
    for value, attribute in zip((major, minor), _COMPUTE_CAPABILITY_ATTRIBUTES, strict=True):
        driver.cuDeviceGetAttribute(ctypes.byref(value), attribute, device)
    if (major.value, minor.value) < MIN_COMPUTE_CAPABILITY:
        return (
            f"the GPU has compute capability {major.value}.{minor.value}, and onnxruntime-gpu "
            "needs 7.5 (RTX 20 or GTX 16 series) or later."
        )
    driver.cuDriverGetVersion(ctypes.byref(version))
    if version.value < MIN_CUDA_VERSION:
        return (
            f"the NVIDIA driver supports CUDA {version.value // 1000}, and onnxruntime-gpu needs "
            "CUDA 13. Install driver 580 or later."
        )
    return None
