"""The editors for which greycard writes sidecars."""

from typing import Literal

from greycard.files.editors import darktable, lightroom, rawtherapee

EditorName = Literal["lightroom", "rawtherapee", "rawtherapee-5.10", "rawtherapee-5.9", "darktable"]
EDITORS = {editor.name: editor for editor in (lightroom.EDITOR, *rawtherapee.VERSIONS, darktable.EDITOR)}
