"""Tables of text: responses, sensitivities, ground truth and results."""
