"""The audit's checks, measured on faults that are planted in public data."""
