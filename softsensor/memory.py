"""Keeps the process small, by giving back memory that it has no use for."""

import ctypes
import gc
import os


def save_memory() -> None:
    """Turns off numpy's huge pages, which round each large array up to 2 MB.

    Call it before numpy is imported. Child processes inherit the setting.
    """
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")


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
