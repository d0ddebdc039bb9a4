"""The error that stands for a user's mistake."""


class UserError(Exception):
    """Bad input or settings. The message is one line that names the cause and the remedy."""


class Interrupted(KeyboardInterrupt):
    """A signal ended the work."""

    def __init__(self, signal_number: int, message: str = "interrupted") -> None:
        super().__init__(message)
        self.signal_number = signal_number
