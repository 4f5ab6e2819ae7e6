"""Sources of samples, label tables, synthetic noise and augmentation."""
