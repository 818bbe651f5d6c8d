"""One module for each format of rendered image, imported only when a file needs it.

Each has `read(path, request) -> StoredImage` and `write(picture, path, quality) -> names of what was left out`.
"""
