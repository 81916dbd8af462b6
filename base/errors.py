"""The one error that users are meant to see."""


class InputError(Exception):
    """Something that the user can put right. The message is one line: the file or camera, the cause, the way out."""


def explained(error: InputError | OSError) -> str:
    return f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else str(error)
