"""The exceptions that users are meant to see."""


class InputError(ValueError):
    """A fault in the user's config, data or arguments.

    The message names the file, the key or cell, and the remedy. The command line prints it and exits with 2.
    """


class RunError(RuntimeError):
    """A failure that is not the user's, with a message that needs no traceback. The exit status is 1."""
