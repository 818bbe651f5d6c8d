"""Tables of text: reading them as people save them, responses, and results."""
