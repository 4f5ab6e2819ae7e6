"""Methods × noise × seeds, to tables and curves. It starts at `api.py`."""
