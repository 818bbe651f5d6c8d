"""The posterior over the light, and the evidence that is added to it."""
