"""HTML as tags and text, each with its place. A "<" that opens no tag is text, as in "Troponin <ULN"."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from caue_ehr.ingest.traced_text import Run


def names(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


VOID = names("area base br col embed hr img input link meta param source track wbr")
PARAGRAPHS = names("p h1 h2 h3 h4 h5 h6 figure paragraph")
BLOCKS = PARAGRAPHS | names(
    "address article aside blockquote body caption center dd details div dl dt fieldset figcaption footer form head "
    "header hr html item legend li list main nav ol pre section summary table tbody td tfoot th thead title tr ul"
)
"""With those of a CDA document's narrative."""
STRUCK = names("del s strike")
INLINE = names(
    "a abbr b big button cite code content datalist em font i ins label mark nobr optgroup option q script select "
    "small span strong style sub sup template textarea tt u"
)
KNOWN = VOID | BLOCKS | STRUCK | INLINE
_MUST_CLOSE = STRUCK | {"script", "style", "title", "textarea", "template", "select", "datalist"}
"""Left open they would take the rest of the note with them, so the "<S>" of a SOAP note is text."""
_RAW = ("script", "style", "textarea")
_FLAGS = names("border checked compact disabled hidden multiple noshade nowrap open selected")

_NAME = r"[a-zA-Z][\w:.-]*+"
_ATTRIBUTE = re.compile(r"""([\w:@.-]++)(?:\s*+=\s*+(?:"([^"]*+)"|'([^']*+)'|([^\s<>]*+)))?""")
_MARKUP = re.compile(
    rf"<(?P<closes>/?)(?P<name>{_NAME})(?P<attributes>(?:[\s/;\"']*+{_ATTRIBUTE.pattern})*+[\s/;\"']*+)>"
    r"|<!--|<!\[CDATA\[|<(?:!(?i:doctype|\[if|\[endif)|\?xml)[^<>]*+>"
)
_CLOSING = re.compile(rf"</({_NAME})\s*+>|-->|\]\]>")


class Tag(NamedTuple):
    name: str
    place: int
    attributes: dict[str, Run]
    opens: bool
    closes: bool


class Text(NamedTuple):
    start: int
    end: int


def tags_and_text(source: str, start: int, end: int) -> Iterator[Tag | Text]:
    """Without comments and declarations."""
    last_closing = {(own[1] or own[0]).lower(): own.start() for own in _CLOSING.finditer(source, start, end)}
    done = at = start
    while found := _MARKUP.search(source, at, end):
        at, inside = found.end(), list[Tag | Text]()
        if found["name"]:
            if not (tag := _tag(found, last_closing)):
                at = found.start() + 1
                continue
            inside.append(tag)
            if tag.name in _RAW and not tag.closes:
                closing = re.compile(rf"(?i)</{tag.name}\s*>").search(source, at, end)
                inside.append(Text(at, at := closing.start() if closing else end))
        elif closer := {"<!--": "-->", "<![CDATA[": "]]>"}.get(found[0]):
            if last_closing.get(closer, -1) < at:
                continue
            stop = source.index(closer, at)
            inside += [Text(at, stop)] * (closer == "]]>")
            at = stop + len(closer)
        if done < found.start():
            yield Text(done, found.start())
        yield from inside
        done = at
    if done < end:
        yield Text(done, end)


def _tag(found: re.Match[str], last_closing: dict[str, int]) -> Tag | None:
    name, written = found["name"].lower(), found["attributes"]
    if found["closes"]:
        return None if written.strip() and name not in KNOWN else Tag(name, found.start(), {}, False, True)
    attributes: dict[str, Run] = {}
    for own in _ATTRIBUTE.finditer(found.string, *found.span("attributes")):
        last = own.lastindex or 1
        attributes.setdefault(own[1].lower(), (own[last] if last > 1 else "", own.start(last)))
    is_empty, is_closed = written.endswith("/"), last_closing.get(name, -1) > found.start()
    if not (is_empty or is_closed or '="' in written or (name in KNOWN and name not in _MUST_CLOSE)):
        return None
    if attributes and "=" not in written and _FLAGS.isdisjoint(attributes) and not (is_closed and len(name) > 1):
        return None  # "a<b and c>d"
    return Tag(name, found.start(), attributes, True, is_empty or name in VOID or (name in _RAW and not is_closed))
