"""The templates of the pages. Whatever they print is escaped, so a file's name stays text."""

import base64

import jinja2

from greycard.app import plot
from greycard.files.text import kelvin_text, printable

templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.globals["plot"] = plot
templates.filters |= {
    "printable": printable,
    "kelvin": kelvin_text,
    "base64": lambda data: base64.b64encode(data).decode(),
    "thousands": "{:,}".format,
}
