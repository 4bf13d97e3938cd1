"""Getting the most from the processor at hand."""

import ctypes
import os
import platform
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from partsight.errors import TrainingError

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def choose_device(asked: str | None) -> tuple[torch.device, str | None]:
    """The device that was asked for, or else a GPU that works, or else the CPU and why not the GPU."""
    found = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    device = torch.device(asked or found)
    if device.type == "cuda" and device.index is None:
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    if device.type == "cpu" or not (fault := _fault_of(device)):
        return device, None
    if asked:
        raise TrainingError(
            f"torch cannot use --device {asked} ({fault}). Leave it out, or give --device cpu."
        )
    return torch.device("cpu"), f"torch cannot use this GPU ({fault}), so the CPU trains."


def _fault_of(device: torch.device) -> str | None:
    """Why a device cannot compute, if so. torch calls a GPU available even without kernels for it."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(1, 1, 3, 3, device=device)
            torch.conv2d(ones, ones).item()
    except (RuntimeError, AssertionError) as error:  # a build without CUDA asserts
        return str(error).strip().partition("\n")[0]
    return None


def has_bfloat16(device: torch.device) -> bool:
    # Emulated bfloat16 is slower than float32.
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def repeatable(seed: int) -> Iterator[None]:
    """Seed torch and hold cuDNN to repeatable algorithms, and leave the caller's state as it was."""
    before, torch.backends.cudnn.deterministic = torch.backends.cudnn.deterministic, True
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            yield
    finally:
        torch.backends.cudnn.deterministic = before


@contextmanager
def keeping_freed_memory() -> Iterator[None]:
    """Stop glibc from returning each step's large blocks to the system, only to fault them in again."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    try:
        yield
    finally:
        libc.mallopt(M_MMAP_MAX, 65536)  # glibc's defaults
        libc.mallopt(M_TRIM_THRESHOLD, 128 * 1024)
        libc.malloc_trim(0)
