"""EXIF, XMP and colour profiles."""
