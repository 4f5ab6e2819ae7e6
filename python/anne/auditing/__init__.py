"""Error probabilities, duplicates, outliers and the report."""
