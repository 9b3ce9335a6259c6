"""A soft sensor: continuous estimates of a lab value from process measurements."""

import os

# The matrices are small: BLAS threads cost more than they give, and make results vary by machine.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
