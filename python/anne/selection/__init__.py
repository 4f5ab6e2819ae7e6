"""Features, labels and probabilities in; a verdict on each sample out."""
