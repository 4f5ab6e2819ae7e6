"""Several votes per sample, with a mistake model for each annotator. See docs/votes.md."""
