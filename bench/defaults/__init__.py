"""Default training beside simple baselines: `python -m bench.defaults --data DIR`."""
