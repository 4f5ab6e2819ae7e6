"""From inputs to vectors."""
