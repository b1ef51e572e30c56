"""The one exception that stands for a user's mistake."""


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy; commands print it and exit."""


def require(condition: object, message: str) -> None:
    """Raises an `InputError` with `message` unless `condition` holds."""
    if not condition:
        raise InputError(message)
