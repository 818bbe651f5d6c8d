"""The editor: a page, served to this machine, on which the user has the last word."""
