"""Handing a light to photo editors. Each defines Kelvin in its own way, so all start from the camera's neutral."""
