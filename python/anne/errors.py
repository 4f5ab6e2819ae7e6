"""The one exception that the command line shows without a traceback."""


class InputError(ValueError):
    """A mistake that the user can correct. The message names the argument, file or row."""
