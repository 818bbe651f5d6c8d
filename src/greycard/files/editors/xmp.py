"""Changing a few properties of an XMP packet, and no other byte of it.

An XML library would write the file again with other prefixes, quotes and spacing. Here its
parser only finds where the properties lie.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from xml.parsers import expat

from greycard.errors import GreycardError

RDF = "http://www.w3.org/1999/02/22-rdf-syntax-ns#"
EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{RDF}">
  <rdf:Description rdf:about=""/>
 </rdf:RDF>
</x:xmpmeta>
""".encode()

_START_TAG = re.compile(rb"""<([^\s/>]+)((?:\s+[^\s=]+\s*=\s*(?:"[^"]*"|'[^']*'))*)\s*(/?)>""")
_ATTRIBUTE = re.compile(rb"""\s+([^\s=]+)\s*=\s*("[^"]*"|'[^']*')""")


@dataclass
class _Property:
    """`span` holds an attribute's value without its quotes, or a whole element."""

    name: tuple[str, str]
    span: tuple[int, int]
    is_element: bool
    text: str = ""
    items: int = 0


@dataclass(frozen=True)
class _Description:
    tag: re.Match[bytes]
    namespaces: dict[str, str]  # By prefix.


class Packet:
    """The top-level properties of an XMP packet. Nested ones, such as those of looks and masks, are not seen."""

    def __init__(self, content: bytes) -> None:
        self._content = content if content.strip() else EMPTY
        self._properties: list[_Property] = []
        self._descriptions: list[_Description] = []
        self._open: list[tuple[tuple[str, str], dict[str, str]]] = []
        self._inside: _Property | None = None
        self._depth = 0
        body = self._content.rstrip(b"\0")
        if b"\0" in body:
            raise GreycardError("is not XMP in UTF-8")
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler, self._parser.EndElementHandler = self._start, self._end
        self._parser.CharacterDataHandler, self._parser.StartDoctypeDeclHandler = self._text, self._doctype
        try:
            self._parser.Parse(body, True)
        except (expat.ExpatError, LookupError) as error:
            raise GreycardError(f"is not well-formed XML: {error}") from error
        if not self._descriptions:
            raise GreycardError("is not XMP: it has no rdf:Description")

    def get(self, namespace: str, name: str) -> str | None:
        return next((found.text.strip() for found in self._properties if found.name == (namespace, name)), None)

    def has_any(self, namespace: str) -> bool:
        return any(found.name[0] == namespace for found in self._properties)

    def count(self, namespace: str, name: str) -> int:
        """Return the number of items in a list."""
        return sum(found.items for found in self._properties if found.name == (namespace, name))

    def updated(self, namespace: str, prefix: str, values: Mapping[str, str]) -> bytes:
        """Return the packet with these properties set, each in the form that it had.

        A value is markup, never a user's text. One that starts with `<` is the content of an element,
        in which the prefixes `rdf` and `prefix` may be used.
        """
        edits, missing = [], dict(values)
        for found in self._properties:
            if found.name[0] == namespace and found.name[1] in values:
                value = values[found.name[1]]
                missing.pop(found.name[1], None)
                new = self._element(found, value, namespace, prefix) if found.is_element else value.encode()
                edits.append((found.span, new))
        if missing:
            edits.append(self._additions(namespace, prefix, missing))
        content = self._content
        for (start, end), new in sorted(edits, reverse=True):
            content = content[:start] + new + content[end:]
        return content

    def _element(self, found: _Property, value: str, namespace: str, prefix: str) -> bytes:
        tag = self._tag_at(found.span[0])
        if value.startswith("<"):
            value = self._self_contained(value, namespace, prefix)
        return b"<%s%s>%s</%s>" % (tag[1], tag[2], value.encode(), tag[1])

    def _self_contained(self, markup: str, namespace: str, prefix: str) -> str:
        """Declare the markup's prefixes in its first tag, unless the file gives them that meaning throughout."""
        needed = {"rdf": RDF, prefix: namespace}.items()
        lacking = [pair for pair in needed if any(pair not in each.namespaces.items() for each in self._descriptions)]
        return markup.replace(">", "".join(f' xmlns:{name}="{uri}"' for name, uri in lacking) + ">", 1)

    def _additions(self, namespace: str, prefix: str, values: Mapping[str, str]) -> tuple[tuple[int, int], bytes]:
        home = next((each for each in self._descriptions if namespace in each.namespaces.values()), None)
        tag, bound = (home or self._descriptions[0]).tag, (home or self._descriptions[0]).namespaces
        used = next((name for name, uri in bound.items() if uri == namespace and name), None)
        attributes, elements = "", ""
        if used is None:
            used = next(name for name in (prefix, *(f"{prefix}{n}" for n in range(len(bound)))) if name not in bound)
            attributes = f'\n    xmlns:{used}="{namespace}"'
        for name, value in values.items():
            if value.startswith("<"):
                elements += f"\n   <{used}:{name}>{self._self_contained(value, namespace, prefix)}</{used}:{name}>"
            else:
                attributes += f'\n   {used}:{name}="{value}"'
        end = self._content[tag.end(2) : tag.end()].decode() + elements
        if elements and tag[3]:
            end = f">{elements}\n  </{tag[1].decode()}>"
        added = re.sub("\r?\n", "\r\n" if b"\r\n" in self._content else "\n", attributes + end)
        return (tag.end(2), tag.end()), added.encode()

    def _tag_at(self, position: int) -> re.Match[bytes]:
        tag = _START_TAG.match(self._content, position)
        assert tag is not None  # The parser has just read it.
        return tag

    def _start(self, raw_name: str, attributes: dict[str, str]) -> None:
        bound = self._open[-1][1] if self._open else {}
        declared = {key[6:]: uri for key, uri in attributes.items() if key.partition(":")[0] == "xmlns"}
        bound = bound | declared if declared else bound
        name, position = _resolved(raw_name, bound), self._parser.CurrentByteIndex
        parents = [parent for parent, _ in self._open[-2:]]
        if self._inside is not None:
            self._inside.items += name == (RDF, "li")
        elif parents[-1:] == [(RDF, "RDF")] and name == (RDF, "Description"):
            tag = self._tag_at(position)
            self._descriptions.append(_Description(tag, bound))
            for found, (key, text) in zip(
                _ATTRIBUTE.finditer(self._content, *tag.span(2)), attributes.items(), strict=True
            ):
                span = found.start(2) + 1, found.end(2) - 1
                self._properties.append(_Property(_resolved(key, bound), span, False, text))
        elif parents == [(RDF, "RDF"), (RDF, "Description")]:
            self._inside, self._depth = _Property(name, self._tag_at(position).span(), True), len(self._open)
            self._properties.append(self._inside)
        self._open.append((name, bound))

    def _end(self, _: str) -> None:
        self._open.pop()
        if self._inside is not None and len(self._open) == self._depth:
            start = self._inside.span[0]
            if not self._tag_at(start)[3]:
                self._inside.span = start, self._content.index(b">", self._parser.CurrentByteIndex) + 1
            self._inside = None

    def _text(self, text: str) -> None:
        if self._inside is not None and len(self._inside.text) < 1000:
            self._inside.text += text

    def _doctype(self, *_: object) -> None:
        raise GreycardError("is not XMP: it has a document type")


def _resolved(raw_name: str, bound: Mapping[str, str]) -> tuple[str, str]:
    prefix, _, local = raw_name.rpartition(":")
    return bound.get(prefix, ""), local
