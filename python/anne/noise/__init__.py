"""From out-of-fold probabilities and labels, votes or answers to each row's true class.

docs/noise-model.md has the equations. `estimate.py` is the place to start.
"""
