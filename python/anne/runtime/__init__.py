"""Devices, processes, threads, progress and files: what any part may need."""
