"""A small shoot for the tests of the editor: raw frames from two cameras under two lights, each with a grey card."""

from datetime import datetime, timedelta

import numpy as np
from PIL import Image
from skimage import data

from greycard.colorimetry.spaces import SRGB, xyz_from_xy
from greycard.colorimetry.temperature import xy_from_temperature
from greycard.workflows.editing.pictures import Pictures
from greycard.workflows.editing.session import Session
from tests.dng import CANON_5DS, write_dng
from tests.pictures import linear_scene, stored

OTHER_CAMERA = np.array([[1.3], [1.0], [0.85]]) * CANON_5DS
CARD = (0.85, 0.85)
# Each frame's name, camera and light. The lights are a little magenta, so no estimate is right by luck.
FRAMES = [
    ("a0.dng", CANON_5DS, 3000),
    ("a1.dng", OTHER_CAMERA, 3000),
    ("a2.dng", CANON_5DS, 3000),
    ("b0.dng", CANON_5DS, 7500),
    ("b1.dng", CANON_5DS, 7500),
]


def true_white(index):
    _, camera, kelvin = FRAMES[index]
    white = camera @ xyz_from_xy(xy_from_temperature(kelvin, -0.012))
    return white / white[1]


def carded(picture, shift=0):
    scene = np.roll(linear_scene(picture), shift, axis=1)
    scene[96:124, 96:124] = 0.25
    return scene.repeat(4, axis=0).repeat(4, axis=1)  # Coarse, so that demosaicing does not matter.


def write_frame(folder, index, minutes=0):
    name, camera, kelvin = FRAMES[index]
    seen = carded(data.astronaut() if kelvin < 5000 else data.coffee(), index) @ (camera @ SRGB.xyz_from_rgb).T
    seen = 0.6 * seen / seen[440, 440] * 0.25 * true_white(index)
    taken = datetime(2024, 5, 1) + timedelta(days=kelvin > 5000, minutes=minutes, seconds=index)
    write_dng(folder / name, seen, camera_from_xyz=camera, as_shot=np.array([0.5, 1, 0.6]), captured_at=taken)


def write_shoot(folder):
    """Write the raw frames, and then a JPEG with a warm cast."""
    folder.mkdir()
    for index in range(len(FRAMES)):
        write_frame(folder, index)
    tags = Image.Exif()
    tags.get_ifd(34665)[36867] = "2024:05:09 10:00:00"
    Image.fromarray(stored(carded(data.astronaut()) * [1.3, 1, 0.7])).save(folder / "c.jpg", quality=95, exif=tags)
    return folder


def opened(paths, file=None, **keywords):
    """Return a session that has read all its photos."""
    session = Session(paths, file, **keywords)
    assert session.reader.done.wait(120) and session.read_error is None
    return session


def click(session, photo, kind="grey", point=CARD, **more):
    return session.click(photo, Pictures(session).photo(photo), kind, *point, **more)


def grouping(session):
    homes = session.layout().homes
    return sorted({tuple(index for index in sorted(homes) if homes[index][0] is group) for group, _ in homes.values()})
