"""Training the scene networks: python -m training.scene --help"""
