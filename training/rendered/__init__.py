"""Training the network for rendered photos, and the decision: python -m training.rendered --help"""
