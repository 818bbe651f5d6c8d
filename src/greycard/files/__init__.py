"""Reading and writing: rendered images, raw files, video, sidecars, LUTs, spectra and tables."""
