"""From a user's arguments to a `Dataset`. Start at `loading.py`."""
