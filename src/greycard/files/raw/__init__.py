"""Raw files: what the sensor saw, the colour tags of DNG, metadata, and development."""
