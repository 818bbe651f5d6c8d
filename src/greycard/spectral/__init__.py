"""Linear models of spectra, their priors, and the estimators of Brainard and Freeman."""
