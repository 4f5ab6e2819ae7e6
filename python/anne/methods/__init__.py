"""The registry of methods, with their settings, presets and recipes."""
