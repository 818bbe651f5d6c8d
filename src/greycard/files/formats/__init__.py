"""One module for each format of rendered image. Each ends with its `FORMAT`, which `files.stills` lists."""
