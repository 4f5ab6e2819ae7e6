"""Reading, writing and rewriting a table."""
