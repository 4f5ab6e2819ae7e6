"""One file for each source of samples. Each gives a `Listing`."""
