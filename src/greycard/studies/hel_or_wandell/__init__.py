"""The experiments of Hel-Or and Wandell's paper."""
