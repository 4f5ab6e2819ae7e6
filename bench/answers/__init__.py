"""Measures docs/answers.md: a simulated person reviews labels, with anne and with cleanlab.

    python -m bench.answers --data DIR

docs/public-data.md says what DIR holds. The exit status is 1 if a requirement is missed.
"""
