"""Pictures that the everyday photos lack, drawn at random. Each is (side, side, 3) uint8 sRGB."""

import string

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from greycard.colorimetry.curves import SRGB_CURVE

_SIDE, _CANVAS = 128, 384
_ROWS, _COLUMNS = np.mgrid[-1 : 1 : _SIDE * 1j, -1 : 1 : _SIDE * 1j]


def _bytes(srgb: np.ndarray) -> np.ndarray:
    return np.rint(255 * srgb.clip(0, 1)).astype(np.uint8)


def _resized(photo: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(photo).resize((_SIDE, _SIDE))) / 255


def _ink(rng: np.random.Generator) -> tuple[int, ...]:
    """A strong colour, a tint of paper, a dark shade or a grey."""
    colour, kind = rng.random(3), rng.integers(5)
    shades = (colour, colour, 1 - colour * rng.uniform(0.03, 0.4), colour * 0.3, np.full(3, colour[0] * 1.6 - 0.2))
    return tuple(_bytes(shades[kind]).tolist())


def graphic(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A screenshot, slide, plot, logo or cartoon, perhaps with `photo` set into it."""
    inks = [_ink(rng) for _ in range(rng.integers(3, 9))]
    ground = Image.linear_gradient("L").resize((_CANVAS, _CANVAS)).rotate(90 * rng.integers(4))
    canvas = Image.composite(*(Image.new("RGB", ground.size, inks[n]) for n in (0, int(rng.random() < 0.2))), ground)
    pen = ImageDraw.Draw(canvas)
    for tool in rng.choice(6, rng.integers(2, 30), p=rng.dirichlet(np.full(6, 0.5))):
        ink, (left, top) = inks[rng.integers(1, len(inks))], rng.integers(-60, _CANVAS - 30, 2).tolist()
        width, height = np.exp(rng.uniform(2.5, 6, 2)).astype(int).tolist()
        box, rim = (left, top, left + width, top + height), inks[-1] if rng.random() < 0.3 else None
        points = [tuple(point) for point in (rng.normal(0, 30, (8, 2)).cumsum(axis=0) + box[:2]).tolist()]
        if tool == 0:
            pen.rounded_rectangle(box, int(rng.integers(10)), ink, rim, 2)
        elif tool == 1:
            pen.ellipse(box, ink, rim, 3)
        elif tool == 2:
            pen.polygon(points, ink, rim)
        elif tool == 3:
            pen.line(points, ink, int(rng.integers(1, 8)))
        else:
            size, letters = int(np.exp(rng.uniform(1.8, 4))), list(string.ascii_letters + " " * 10)
            lines = ["".join(rng.choice(letters, rng.integers(3, 4 + 300 // size))) for _ in range(1 + height // 40)]
            pen.text((left, top), "\n".join(lines), ink, ImageFont.load_default(size))
    if rng.random() < 0.2:
        inset = Image.fromarray(photo).resize(tuple(rng.integers(60, 220, 2).tolist()))
        canvas.paste(inset, tuple(rng.integers(0, 200, 2).tolist()))
    return np.asarray(canvas.reduce(_CANVAS // _SIDE))


def toned(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A black-and-white print in sepia or, less often, in another toner."""
    grey = _resized(photo) @ [0.3, 0.6, 0.1]
    toner = np.array([1, rng.normal(-0.1, 0.25), -1]) * rng.uniform(0.03, 0.2)
    toner = toner if rng.random() < 0.75 else rng.normal(0, 0.12, 3)
    in_paper, fog = rng.random(), rng.uniform(0, 0.2) * rng.random()
    grey = fog + grey * (1 - fog - rng.uniform(0, 0.15))
    return _bytes(grey[..., None] + toner * (in_paper * grey + (1 - in_paper) * 3 * grey * (1 - grey))[..., None])


def specimen(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A stained slide, a view through an instrument, or a map in false colours, with the texture of `photo`."""

    def field() -> np.ndarray:
        noise = Image.fromarray(rng.integers(256, size=(int(2 ** rng.uniform(1.5, 6)),) * 2, dtype=np.uint8))
        share = rng.random() ** 0.6
        values = share * np.asarray(noise.resize((_SIDE, _SIDE), Image.BICUBIC)) / 255
        return values + (1 - share) * np.rot90(_resized(photo).mean(axis=2), rng.integers(4))

    kind, radius = rng.integers(3), np.hypot(_ROWS * rng.uniform(1, 1.2), _COLUMNS * rng.uniform(1, 1.2))[..., None]
    if kind == 0:
        stains = np.stack([(field() - rng.uniform(0, 0.4)).clip(0) for _ in range(2)], axis=-1)
        return _bytes(rng.uniform(0.85, 1) * np.exp(-stains @ (rng.random((2, 3)) * rng.uniform(1, 4))))
    if kind == 1:
        flesh = np.array([1, rng.uniform(0.3, 0.7), rng.uniform(0.1, 0.55)])
        lit = (0.75 + rng.uniform(0.1, 1) * (field()[..., None] - 0.5)) * (1 - rng.uniform(0, 0.5) * radius**2)
        vessels = np.abs(field() - 0.5)[..., None] < rng.uniform(0, 0.02)
        return _bytes(lit * flesh ** (1.6 - lit + 0.4 * vessels) * (radius < rng.uniform(0.9, 1.5)))
    stops, values = rng.random((rng.integers(2, 6), 3)), field()
    stops[0] *= rng.random() < 0.5
    return _bytes(np.stack([np.interp(values, np.linspace(0.2, 0.8, len(stops)), each) for each in stops.T], axis=-1))


def plain(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One colour, shaded and grainy: a wall, a cloth or a covered lens."""
    shading = 1 + rng.normal(0, 0.08) * _ROWS + rng.normal(0, 0.08) * _COLUMNS
    shading += rng.uniform(0, 0.15) * (_resized(photo).mean(axis=2) - 0.5)
    grain = Image.fromarray(_bytes(rng.normal(0.5, 0.1, (_SIDE, _SIDE, 3))))
    grain = np.asarray(grain.filter(ImageFilter.GaussianBlur(rng.uniform(0, 2)))) / 255 - 0.5
    return _bytes(shading[..., None] * np.array(_ink(rng)) / 255 + rng.uniform(0, 0.5) * grain)


def on_backdrop(photo: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A studio shot: the middle of `photo` as a head or a product, before a grey or coloured ground."""

    def paint() -> np.ndarray:
        return np.full(3, rng.uniform(0.5, 0.97)) if rng.random() < 0.65 else rng.random(3) * rng.uniform(0.6, 1)

    def oval(row: float, height: float, width: float) -> np.ndarray:
        return ((1 - np.hypot((_ROWS - row) / height, _COLUMNS / width)) * 25).clip(0, 1)[..., None]

    height, width = rng.uniform(0.35, 0.8) * np.array([1, rng.uniform(0.6, 1)])
    shading = 1 - rng.uniform(0, 0.08) * (_ROWS**2 + _COLUMNS**2) + rng.normal(0, 0.03) * _ROWS
    texture = _resized(photo).mean(axis=2, keepdims=True)[::-1]
    rows, columns = (((axis / 2.3 + 0.5) * len(photo)).astype(int) for axis in (_ROWS / height, _COLUMNS / width))
    middle = photo[rows.clip(0, len(photo) - 1), columns.clip(0, len(photo) - 1)] / 255
    hair = rng.uniform(0.08, 0.6) ** np.array([1, 1.25, 1.5]) * (0.6 + texture)
    picture = shading[..., None] * paint()
    for cover, layer in (
        (oval(height + 0.5, 0.6, rng.uniform(1.2, 2.2) * width), paint() * (0.93 + 0.12 * texture)),
        (oval(-0.2 * height, height, rng.uniform(0.9, 1.25) * width), hair),
        (oval(0, height, width), middle),
    ):
        picture = picture + cover * (layer - picture)
    return _bytes(picture + rng.normal(0, 0.004, picture.shape))


def chart(reflectances_srgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A photo of papers of (count, 3) linear colours, in rows or in a heap, under an uneven white light."""
    papers = rng.choice(reflectances_srgb, 256)
    greys = rng.uniform(0.03, 0.9, (256, 1))
    papers = papers if rng.random() < 0.5 else greys * np.exp(rng.normal(0, rng.uniform(0.1, 0.5), (256, 3)))
    papers = np.where(rng.random((256, 1)) < 1.2 * rng.random() ** 2, greys, papers)
    if rng.random() < 0.5:
        rows, columns = ((axis + 1) / 2.0001 * rng.integers(3, 17) for axis in (_ROWS, _COLUMNS))
        linear = papers[16 * rows.astype(int) + columns.astype(int)]
        linear[np.minimum(rows % 1, columns % 1) < rng.uniform(-0.3, 0.2)] = rng.uniform(0.01, 0.1)
    else:
        heap = Image.new("L", (_SIDE, _SIDE))
        lay = ImageDraw.Draw(heap).ellipse if rng.random() < 0.5 else ImageDraw.Draw(heap).rectangle
        for number in range(1, rng.integers(40, 256)):
            centre, reach = rng.uniform(0, _SIDE, 2), rng.uniform(30, 80, 2) / number**0.45
            lay([*(centre - reach), *(centre + reach)], number)
        linear = papers[np.asarray(heap)]
    slopes = rng.normal(0, 0.3, 2) * rng.random()
    light = np.exp(rng.normal(-0.3, 0.2) + slopes[0] * _ROWS + slopes[1] * _COLUMNS)
    return _bytes(SRGB_CURVE.encode(linear * light[..., None]) + rng.normal(0, 0.006, linear.shape))
