"""Measurements of the product. Run each as `python -m benchmarks.NAME`."""

import softsensor  # noqa: F401 (it keeps BLAS to one thread, if it is imported before numpy)
