"""Automatic white balance that knows how sure it is.

Public names load on first use, so importing the package costs nothing and reads no data.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from greycard.errors import FileError as FileError
    from greycard.errors import GreycardError as GreycardError
    from greycard.files.camera import Camera as Camera
    from greycard.inference.estimate import Estimate as Estimate
    from greycard.workflows.balance import balance as balance
    from greycard.workflows.estimate import estimate as estimate

__version__ = "0.1.0"

_HOMES = {
    "Camera": "files.camera",
    "Classification": "inference.classes",
    "Estimate": "inference.estimate",
    "FileError": "errors",
    "GreycardError": "errors",
    "ObjectPrior": "spectral.objects",
    "Recovery": "workflows.recover",
    "Spectra": "spectral.spectra",
    "Tracker": "workflows.sequence",
    "balance": "workflows.balance",
    "balance_files": "workflows.batch",
    "calibrate": "workflows.calibrate",
    "classify": "workflows.classify",
    "estimate": "workflows.estimate",
    "estimate_files": "workflows.batch",
    "estimate_sequence": "workflows.sequence",
    "estimate_shoot": "workflows.shoot",
    "read_prior": "files.priors",
    "recover": "workflows.recover",
    "recover_photo": "workflows.recover_photo",
    "write_prior": "files.priors",
    "write_sidecars": "workflows.sidecar",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'greycard' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"greycard.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
