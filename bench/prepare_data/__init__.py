"""Turns a public data set that you have downloaded into the folder that the benchmarks read.

    python -m bench.prepare_data NAME SOURCE --out DIR

SOURCE is the unpacked download, and DIR/NAME is written. Nothing is fetched but an encoder.
docs/public-data.md says where each set is published.
"""
