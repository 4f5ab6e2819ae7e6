"""A trained model, and the file that keeps it."""
