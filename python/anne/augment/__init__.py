"""The views of a batch."""
