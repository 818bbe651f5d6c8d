"""The network that finds faces and bare skin."""
