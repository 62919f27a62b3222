"""Errors whose message is meant for the user, who sees it as one line."""


class StreamappError(Exception):
    """Something outside the program is wrong: the broker, a file or a setting."""


class InvalidInput(ValueError):
    """A message or an argument was refused. `reason` is a short label from a fixed set."""

    def __init__(self, message: str, reason: str = "invalid_field") -> None:
        super().__init__(message)
        self.reason = reason
