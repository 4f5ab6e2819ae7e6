"""The run folder: settings, checkpoints, metrics and plots."""
