"""The processes that read a shoot. This module is quick to import, so the first can start while the editor loads."""

from concurrent.futures import wait
from importlib import import_module

from greycard.colorimetry.correction import core_count
from greycard.workflows.batch.workers import Workers


class EarlyWorkers(Workers):
    def __init__(self, jobs: int | None = None) -> None:
        super().__init__(jobs or core_count(), background=True)
        self._loading = [self.submit(_load)]

    def wait_for_first(self) -> None:
        """Wait until the first has loaded. A job that came sooner would start another."""
        wait(self._loading)


def _load() -> None:
    from greycard.inference.networks import open_early

    open_early("rendered", "faces")
    import_module("greycard.workflows.editing.frames")
