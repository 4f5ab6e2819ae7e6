"""From decisions to a corrected table."""
