"""The experiments of Brainard and Freeman's paper."""
