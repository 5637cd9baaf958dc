"""The two ways a command fails. Either is shown as one line, without a traceback."""


class InputError(ValueError):
    """A user's mistake in a file, flag or config. Names the file, the place and the cause. Exit status 2."""


class RunError(RuntimeError):
    """Good input, but the work failed. Exit status 1."""
