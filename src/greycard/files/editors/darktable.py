"""darktable: a history of one step, which holds the gains."""

import struct
from functools import partial

import numpy as np

from greycard.files.editors.edit import Edit, beyond_range
from greycard.files.editors.editor import Editor
from greycard.files.editors.xmp import Packet

NAMESPACE = "http://darktable.sf.net/"
_MOST_GAIN = 8.0
_HISTORY = """<rdf:Seq>
    <rdf:li darktable:num="0" darktable:operation="temperature" darktable:enabled="1" darktable:modversion="3"
     darktable:params="{}" darktable:multi_name="" darktable:multi_priority="0"/>
   </rdf:Seq>"""


def edit(old: bytes, neutral: np.ndarray) -> Edit:
    """Give a sidecar that has no history yet the gains for `neutral`, the camera's (3,) response to the light."""
    gains = neutral[1] / neutral
    notes = beyond_range("darktable", gains.max() > _MOST_GAIN)
    gains = np.minimum(gains, _MOST_GAIN)
    setting, packet = "gains {:.3f}, {:.3f}, {:.3f}".format(*gains), Packet(old)
    if any(packet.count(NAMESPACE, name) for name in ("history", "history_operation", "masks_history")):
        return Edit(setting, why_kept=f"it has a darktable history, which is never touched; by hand, set the {setting}")
    values = {
        "xmp_version": "4",
        "auto_presets_applied": "1",  # Or colour calibration would balance the photo a second time.
        "history_end": "1",
        "iop_order_version": "2",
        "history": _HISTORY.format(struct.pack("<4f", *gains, 1).hex()),
    }
    return Edit(setting, packet.updated(NAMESPACE, "darktable", values), notes=notes)


EDITOR = Editor(
    "darktable",
    sidecar=lambda photo: photo.with_name(f"{photo.name}.xmp"),
    prepare=lambda balance: partial(edit, neutral=balance.stored_neutral(restores_small_raws=True)),
    advice="Experimental: darktable applies none of its default modules to these photos, so they open flat.",
)
