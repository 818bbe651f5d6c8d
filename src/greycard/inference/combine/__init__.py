"""One light from several photos or frames, or from a list of known ones."""
