"""Exceptions of the model libraries, as part of an error message."""

_MAX_CHARACTERS = 200


def summarize_exception(error: BaseException) -> str:
    """Return the start of the first line of the exception's message."""
    return str(error).strip().partition("\n")[0][:_MAX_CHARACTERS]
