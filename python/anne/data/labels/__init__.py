"""Classes, the matching of a table's rows to samples, and synthetic noise."""
