"""Recovering spectra from responses and photos."""
