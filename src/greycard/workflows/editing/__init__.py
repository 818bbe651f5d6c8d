"""Editing a shoot by hand: groups, clicks, undo and saving, with no server in sight."""
