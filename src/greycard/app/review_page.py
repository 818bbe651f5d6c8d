"""The review page's HTML. Every word that comes from a file goes through `_text`."""

import base64
import hashlib
import html
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from pathlib import Path

from greycard.app.review_plot import VIEW_BOX, axes, position
from greycard.files.text import printable
from greycard.inference.estimate import Estimate
from greycard.workflows.batch.files import Result

_MOST_FAILURES_SHOWN = 5


@dataclass(frozen=True)
class Card:
    """One photo on the page: two JPEGs, the original's (height, width), and the SVG path of the doubt."""

    result: Result
    name: str
    before: bytes = b""
    after: bytes = b""
    size: tuple[int, int] = (1, 1)
    outline: str = ""


def page(cards: Sequence[Card]) -> Iterator[str]:
    """Yield the page in pieces. It loads nothing from outside, and is complete without its script."""
    style, script = (Path(__file__).with_name(f"review.{kind}").read_text("utf-8") for kind in ("css", "js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    lights = {index: card.result.estimate for index, card in enumerate(cards) if card.result.estimate is not None}
    doubtful = sorted((i for i in lights if lights[i].needs_review), key=lambda i: -lights[i].radius_deg)
    others = sorted((i for i in lights if not lights[i].needs_review), key=lambda i: cards[i].result.group or 0)
    failed = [card for card in cards if card.result.error is not None]
    yield (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>White balance review</title>'
        '<meta name="viewport" content="width=device-width,initial-scale=1">'
        '<meta http-equiv="Content-Security-Policy" content="default-src \'none\'; img-src data:; '
        f"style-src 'unsafe-inline'; script-src 'sha256-{digest}'\"><style>{style}</style>{axes()}"
    )
    yield _header(cards, lights, len(doubtful), len(failed))
    if failed:
        rows = "".join(f"<li><b>{_text(card.name)}</b>: {_text(card.result.error)}" for card in failed)
        state = "open" if len(failed) <= _MOST_FAILURES_SHOWN else ""
        yield f"<details {state}><summary>Not read: {len(failed):,}</summary><ul>{rows}</ul></details>"
    for title, indices in (("Look at these first", doubtful), ("The rest" if doubtful else "Photos", others)):
        if indices:
            yield f'<section><h2>{title}</h2><div class="cards">'
            yield from (_card(index, cards[index], lights[index]) for index in indices)
            yield "</div></section>"
    yield f"<script>{script}</script></html>\n"


def _text(value: object) -> str:
    return html.escape(printable(str(value)))


def _colour(group: int | None) -> str:
    return f' style="--group:hsl({group * 137.5 + 70:.0f} 60% 38%)"' if group else ""


def _header(cards: Sequence[Card], lights: dict[int, Estimate], doubtful: int, failed: int) -> str:
    sizes = Counter(card.result.group for card in cards if card.result.group)
    first = {cards[index].result.group: light for index, light in reversed(lights.items())}
    buttons = "".join(
        f'<button data-group="{group}" aria-pressed="false"{_colour(group)}><span class="group">Group {group}</span> '
        f"{size:,} photos, {first[group].cct_kelvin:.0f} K</button>"
        for group, size in sorted(sizes.items())
        if size > 1
    )
    dots = "".join(
        '<a href="#p{}"><circle class="{}" cx="{}" cy="{}" r="5"{}/><title>{}</title></a>'.format(
            index,
            "dot doubtful" if light.needs_review else "dot",
            *position(light),
            _colour(cards[index].result.group),
            _text(cards[index].name),
        )
        for index, light in lights.items()
    )
    counts = {"Photos": len(lights), "Need a look": doubtful, "Groups": len(sizes) or None, "Not read": failed or None}
    totals = "".join(f"<div><dd>{count:,}<dt>{name}</div>" for name, count in counts.items() if count is not None)
    return (
        f"<header><div><h1>White balance review</h1><dl>{totals}</dl>"
        "<p>On each plot the dot is the light, the shaded area holds it nine times in ten, and a cross is the "
        "camera's own setting. For a rendered photo the light is the cast that remains: 6500 K is none. "
        "Boxes mark the faces that were used.</p>"
        '<nav><input type="search" placeholder="Filter by name" aria-label="Filter by name">'
        f'{buttons}</nav></div><svg class="plot" viewBox="{VIEW_BOX}" role="img" aria-label="All the lights">'
        f'<use href="#axes"/>{dots}</svg></header>'
    )


def _picture(jpeg: bytes, caption: str, overlay: str = "") -> str:
    source = base64.b64encode(jpeg).decode()
    return (
        f'<figure><img loading="lazy" alt="{caption}" src="data:image/jpeg;base64,{source}">{overlay}'
        f"<figcaption>{caption}</figcaption></figure>"
    )


def _card(index: int, card: Card, light: Estimate) -> str:
    group, (height, width) = card.result.group, card.size
    boxes = "".join('<rect x="{}" y="{}" width="{}" height="{}"/>'.format(*box) for box in light.faces)
    faces = boxes and f'<svg class="faces" viewBox="0 0 {width} {height}">{boxes}</svg>'
    facts = [f"<b>{light.cct_kelvin:.0f} K</b>, Duv {light.duv:+.3f}"]
    if isfinite(light.radius_deg):
        facts.append(f"Within {light.radius_deg:.1f}°")
    cross = ""
    if light.as_shot is not None:
        shot = replace(light, white=light.as_shot)
        facts.append(f"As shot {shot.cct_kelvin:.0f} K, Duv {shot.duv:+.3f}")
        cross = '<path class="shot" d="M{} {}m-8-8 16 16m0-16-16 16"/>'.format(*position(shot))
    x, y = position(light)
    marks = '<span class="flag">Needs a look</span>' * light.needs_review
    marks += f'<span class="group">Group {group}</span>' if group else ""
    notes = "".join(f"<li>{_text(note)}" for note in light.notes)
    return (
        f'<article id="p{index}" data-group="{group or ""}"{_colour(group)}>'
        f"{_picture(card.before, 'Before', faces)}{_picture(card.after, 'After')}"
        f'<div><h3 title="{_text(card.result.path)}">{_text(card.name)}</h3>{marks}<p>{"<br>".join(facts)}</p>'
        f'<ul>{notes}</ul></div><svg class="plot" viewBox="{VIEW_BOX}"><use href="#axes"/>'
        f'<path class="doubt" d="{card.outline}"/>{cross}<circle class="dot" cx="{x}" cy="{y}" r="6"/></svg>'
        "</article>\n"
    )
