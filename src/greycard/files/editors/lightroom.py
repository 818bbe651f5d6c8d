"""Lightroom and Camera Raw: Temperature and Tint in an XMP sidecar."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from greycard.colorimetry.temperature import temperature_and_tint
from greycard.errors import GreycardError
from greycard.files.editors.edit import HAND_SET, Edit, beyond_range, existing_spelling
from greycard.files.editors.editor import Balance, Editor, light_xyz
from greycard.files.editors.xmp import Packet
from greycard.notes import Note, Topic

CRS = "http://ns.adobe.com/camera-raw-settings/1.0/"
_PHOTOSHOP = "http://ns.adobe.com/photoshop/1.0/"
_VERSIONS = {"Version": "15.4", "ProcessVersion": "15.4"}


def is_hand_set(packet: Packet) -> bool:
    """Whether someone chose a preset, or numbers of their own."""
    choice = packet.get(CRS, "WhiteBalance")
    if choice is None:
        return packet.get(CRS, "Temperature") is not None
    return choice.lower() not in ("", "as shot", "auto")


def _check_owner(packet: Packet, photo: Path) -> None:
    """Refuse the sidecar of another raw file that has the same stem."""
    suffix = (packet.get(_PHOTOSHOP, "SidecarForExtension") or "").lower()
    if suffix.isalnum() and f".{suffix}" != photo.suffix.lower():
        owner = existing_spelling(photo.with_suffix(f".{suffix}"))
        if os.path.exists(owner):
            raise GreycardError(f"belongs to {owner.name}")


def edit(old: bytes, xyz: np.ndarray, photo: Path, *, overwrite: bool = False, notes: tuple[Note, ...] = ()) -> Edit:
    """Set the balance for the light `xyz` in the sidecar of `photo`."""
    kelvin, tint = temperature_and_tint(xyz)
    notes += beyond_range("Lightroom", not (2000 <= kelvin <= 50000 and abs(tint) <= 150))
    kelvin, tint = round(min(max(kelvin, 2000), 50000)), round(min(max(tint, -150), 150))
    values = {"WhiteBalance": "Custom", "Temperature": str(kelvin), "Tint": f"{tint:+}" if tint else "0"}
    setting, packet = f"{kelvin} K, tint {values['Tint']}", Packet(old)
    _check_owner(packet, photo)
    if all(packet.get(CRS, name) == value for name, value in values.items()):
        return Edit(setting, old, notes=notes)
    if is_hand_set(packet) and not overwrite:
        return Edit(setting, why_kept=HAND_SET)
    # Settings without a ProcessVersion are those of the oldest process: adding one would change how they look.
    versions = {} if packet.has_any(CRS) else _VERSIONS
    return Edit(setting, packet.updated(CRS, "crs", versions | values | {"HasSettings": "True"}), notes=notes)


def _prepare(balance: Balance) -> Callable[[bytes], Edit]:
    camera, profile = balance.camera(), balance.profile
    setter = partial(edit, photo=balance.photo, overwrite=balance.overwrite)
    if profile is not None and profile.fits(camera.name):
        return partial(setter, xyz=profile.calibration.light_xyz(balance.neutral))
    unused = () if profile is None else (f"the profile is for {profile.camera_name}, so it was not used",)
    notes = tuple(Note(Topic.WRITING, words) for words in unused)
    return partial(setter, xyz=light_xyz(camera.rgb_from_xyz, balance.neutral), notes=notes)


EDITOR = Editor(
    "lightroom",
    sidecar=lambda photo: existing_spelling(photo.with_suffix(".xmp")),
    prepare=_prepare,
    advice="Untested in Lightroom itself. For photos in its catalogue, choose Read Metadata from File.",
    skips={".dng": "Lightroom ignores a sidecar beside a DNG; pass -o FOLDER for a copy with the new balance as shot"},
    takes_profile=True,
)
