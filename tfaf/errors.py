"""The error that stands for a user's mistake."""


class UserError(Exception):
    """Reports bad input or settings. Its one argument is a line naming the cause and remedy."""


class Interrupted(KeyboardInterrupt):
    """Reports that a signal ended the work."""

    def __init__(self, signal_number: int, message: str = "interrupted") -> None:
        super().__init__(message)
        self.signal_number = signal_number
