"""Which samples are copies of each other. The estimator and the reported groups both ask here."""
