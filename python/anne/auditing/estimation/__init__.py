"""The probability that a label is wrong. `rounds.py` is the method; the rest are its parts."""
