"""asv benchmarks (the `time_*` files) and the comparison with peers (`python -m benchmarks`)."""

import os

# Before NumPy loads: one thread each, and no setting that would slow its matrix products unfairly.
for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
    os.environ[name] = "1"
for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(name, None)
