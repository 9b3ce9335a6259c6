"""Memory that the libraries would take and this program has no use for."""

import ctypes
import gc
import importlib.util
import os
import sys


def save_memory() -> None:
    """Call it before numpy and river are imported."""
    # Huge pages round every large array up to 2 MB. The worker inherits this.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    _load_on_first_use("scipy.stats")  # 30 MB, which river imports for a detector that is not ours


def tidy_up() -> None:
    """Collects garbage, and spares later collections from walking what is left, which lasts."""
    gc.unfreeze()
    gc.collect()
    gc.freeze()
    return_freed_memory()


def return_freed_memory() -> None:
    """glibc keeps what is freed in the middle of its heap, unless it is asked."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _load_on_first_use(name: str) -> None:
    if name not in sys.modules and (spec := importlib.util.find_spec(name)) and spec.loader:
        spec.loader = importlib.util.LazyLoader(spec.loader)
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        package, _, attribute = name.rpartition(".")
        setattr(sys.modules[package], attribute, module)
