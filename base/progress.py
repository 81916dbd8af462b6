"""How a stage tells its caller how far it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the name of the work, the steps done and the steps in all."""


def silent(work: str, done: int, total: int) -> None:
    """The `Progress` that shows nothing."""
