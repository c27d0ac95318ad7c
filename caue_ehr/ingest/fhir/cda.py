"""The part of a CDA document that is written for people to read."""

import base64
from html import escape
from typing import NamedTuple
from xml.etree.ElementTree import Element

from defusedxml import ElementTree

from caue_ehr.ingest.markup import REWRITTEN

HTML_TAGS = {
    **{name: name for name in ("table", "thead", "tbody", "tfoot", "tr", "th", "td", "sub", "sup")},
    "paragraph": "p",
    "list": "ul",
    "item": "li",
    "caption": "div",
}
"""Any other element of the narrative is its content."""
SPANS = ("colspan", "rowspan")


class CdaBody(NamedTuple):
    content_type: str
    data: bytes


def cda_body(document: str | bytes) -> CdaBody | None:
    """The sections as HTML, or the file that stands in their place. None for damaged or other XML."""
    try:
        root = ElementTree.fromstring(document.lstrip())
        if _name(root) != "ClinicalDocument":
            return None
        if (body := root.find("{*}component/{*}nonXMLBody/{*}text")) is None:
            sections = root.findall("{*}component/{*}structuredBody//{*}section")
            return CdaBody("text/html; charset=utf-8", (REWRITTEN + "".join(map(_section, sections))).encode())
        content_type, text = body.get("mediaType", "text/plain"), "".join(body.itertext())
        if not text.strip() or body.get("compression"):
            return None
        if body.get("representation") == "B64":
            return CdaBody(content_type, base64.b64decode("".join(text.split()), validate=True))
        return CdaBody(f"{content_type}; charset=utf-8", text.encode())
    except (ElementTree.ParseError, ValueError, LookupError, RecursionError):
        return None


def _section(section: Element) -> str:
    """The title ends in a colon, as a heading does in a plain note."""
    title, text = (section.findtext("{*}title") or "").strip(" :\t\r\n"), section.find("{*}text")
    return f"<p>{escape(title)}:</p>" * bool(title) + ("" if text is None else f"<div>{_html(text)}</div>")


def _html(element: Element) -> str:
    name = _name(element)
    if element.get("revised") == "delete" or "strike" in element.get("styleCode", "").lower():
        return ""
    if name == "br":
        return "<br>"
    captions = element.findall("{*}caption") if name in ("table", "list") else []
    content = escape(element.text or "") + "".join(
        ("" if child in captions else _html(child)) + escape(child.tail or "") for child in element
    )
    if name not in HTML_TAGS:
        return f" ({content})" if name == "footnote" else content
    spans = "".join(f' {span}="{escape(element.attrib[span])}"' for span in SPANS if span in element.attrib)
    return f"{''.join(map(_html, captions))}<{HTML_TAGS[name]}{spans}>{content}</{HTML_TAGS[name]}>"


def _name(element: Element) -> str:
    return element.tag.rpartition("}")[2]
