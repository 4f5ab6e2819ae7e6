"""After the network: the audit of its labels, and an ensemble trained on the posterior."""
