"""The one training loop, its settings, and the run folder that it fills."""
