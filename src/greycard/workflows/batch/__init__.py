"""Many files: finding inputs, planning outputs, and running the work."""
