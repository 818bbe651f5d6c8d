"""Evaluation on data sets, the two papers' experiments, plots and the review page."""
