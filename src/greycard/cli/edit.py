"""`greycard edit`."""

from pathlib import Path
from typing import Annotated

import typer

from greycard.cli.options import Paths, Shared, Strength, Warmth, with_shared_options
from greycard.cli.printing import Report
from greycard.files.text import counted, printable


@with_shared_options("match", "like", "regions", "lights", "method", "loss", "scheduler")
def command(
    paths: Paths,
    decisions: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            dir_okay=False,
            help="Where to save, and to carry on from.  [default: greycard-decisions.json, with the photos]",
        ),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in your browser.")] = True,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The port; 0 takes a free one.")] = 0,
    strength: Strength = 1.0,
    warmth: Warmth = 0.0,
    *,
    shared: Shared,
) -> None:
    """Check and adjust a shoot in your browser, a group of one light at a time.

    One click on something grey or a face corrects the whole group. Each decision is saved at once, and the page
    writes the copies or sidecars. It is served to this machine only. Ctrl-C ends it.

    \b
    Examples:
      greycard edit wedding/
      greycard edit /media/card --decisions wedding.json
    """
    from greycard.workflows.editing.workers import EarlyWorkers

    workers, report = EarlyWorkers(shared.jobs), Report()
    from greycard.workflows.editing.session import Session

    with shared.keywords() as options:
        session = Session(
            paths, decisions, workers, strength=strength, warmth_mired=warmth, on_note=report.tell, **options
        )
    from greycard.app.editor.server import Server  # Only now, so that photos are read while it loads.

    server = Server(session, port)
    report.line(f"Editing {counted(len(session.batch.tasks), 'photo')} at {server.url}")
    report.line(f"Decisions are saved in {printable(session.file)}. Press Ctrl-C to stop.")
    server.run(open_browser=browser)
