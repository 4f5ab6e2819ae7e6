"""One file for each finding or warning."""
