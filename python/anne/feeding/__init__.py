"""From the rows that an objective draws to batches on the device."""
