"""Whole jobs: one photo, a batch, a shoot, a video."""
