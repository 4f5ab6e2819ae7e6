"""Measures the tables of docs/label-errors.md: `anne.find_label_errors` beside cleanlab.

    python -m bench.label_errors --data DIR [--only FAMILY ...]

docs/public-data.md says what DIR holds. The exit status is 1 if a requirement is missed.
"""
