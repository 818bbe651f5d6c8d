"""Sources of knowledge about the light. Each gives log-likelihoods."""
