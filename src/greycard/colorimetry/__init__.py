"""Colour spaces, cameras, adaptation, temperature and error measures."""
