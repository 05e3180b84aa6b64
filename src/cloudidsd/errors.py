"""The one exception that users are meant to see."""


class InputError(Exception):
    """Bad usage or input. The message is one line that names the cause; the command line exits with 2."""
