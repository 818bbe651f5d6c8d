"""The editors for which greycard writes sidecars."""

from greycard.files.editors import darktable, lightroom, rawtherapee

EDITORS = {
    editor.name: editor
    for editor in (
        lightroom.EDITOR,
        *rawtherapee.VERSIONS,
        darktable.EDITOR,
    )
}
