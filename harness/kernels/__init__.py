"""The numba kernels: serial, free of the GIL, arrays in and arrays out.

A name is imported, and numba with it, when it is first used.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
