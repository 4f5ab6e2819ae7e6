"""What to draw in an epoch, and the loss of each step."""
