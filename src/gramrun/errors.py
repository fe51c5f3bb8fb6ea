"""The errors that commands report in one line, without a traceback."""


class UserError(ValueError):
    """A mistake that the user can put right. The message names the cause and the fix."""
