"""Colour spaces, cameras, adaptation, temperature and error measures."""

import numpy as np

# Until a large block has been freed, glibc hands every temporary array back to the system: up to 2.5 times the time.
np.empty(2**23, np.uint8)
