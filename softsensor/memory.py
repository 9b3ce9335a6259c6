"""Keeps the process small, by giving back memory that it has no use for."""

import ctypes
import gc
import os

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # as in malloc.h


def save_memory() -> None:
    """Turns off numpy's huge pages, which round each large array up to 2 MB.

    Call it before numpy is imported. Child processes inherit the setting.
    """
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")


def reuse_freed_memory() -> None:
    """For a replay, which frees large arrays and at once needs others.

    By default glibc hands them back to the system, which then has to clear each page again.
    """
    if set_option := getattr(ctypes.CDLL(None), "mallopt", None):
        set_option(M_TRIM_THRESHOLD, 64 << 20)
        set_option(M_MMAP_THRESHOLD, 16 << 20)


def tidy_up() -> None:
    """Collects garbage, and tells later collections to skip the long-lived objects that remain."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    return_freed_memory()


def return_freed_memory() -> None:
    """glibc keeps what is freed in the middle of its heap, unless it is asked."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
