"""The one exception that users are meant to read."""


class CaueError(Exception):
    """Bad input or an impossible request. Commands print the message alone and exit with status 1.

    The message names the file, the place and the cause, and holds no note text or patient id.
    """
