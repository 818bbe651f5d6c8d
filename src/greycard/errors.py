"""The exceptions that greycard raises on purpose."""

from os import PathLike


class GreycardError(ValueError):
    """Input that greycard cannot use. The message names the cause."""


class FileError(GreycardError):
    """A file that cannot be read or written."""

    def __init__(self, path: str | PathLike[str], cause: str) -> None:
        super().__init__(path, cause)  # Both in `args`, so that the error survives pickling.
        self.path, self.cause = path, cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class MissingExtraError(GreycardError):
    """An optional dependency is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(feature, extra)

    def __str__(self) -> str:
        feature, extra = self.args
        return f'{feature} needs an extra: run pip install ".[{extra}]" in the greycard folder'


class UnknownOptionError(GreycardError, TypeError):
    """A keyword argument that the function does not take."""
