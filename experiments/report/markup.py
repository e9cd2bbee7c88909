"""HTML as a tree, in which a string can only ever be text."""

import base64
from collections.abc import Iterable
from typing import Any
from xml.etree.ElementTree import Element, tostring

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 66rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.5rem; border-bottom: 1px solid #ccc }
div { overflow-x: auto }
table { border-collapse: collapse; margin: .8rem 0; font-variant-numeric: tabular-nums }
th, td { text-align: left; vertical-align: top; padding: .25rem 1.2rem .25rem 0; border-bottom: 1px solid #eee }
img { max-width: 100% }
section { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)); gap: 1rem }
section img { width: 100% }
figure { margin: 1rem 0 }
figure img { image-rendering: pixelated; height: 315px; object-fit: contain }
p, figcaption { color: #555 }
summary { cursor: pointer; font-weight: 600; margin-top: .6rem }
"""


def tag(name: str, /, *children: Any, **attributes: str) -> Element:
    element = Element(name, attributes)
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + str(child)
        else:
            element.text = (element.text or "") + str(child)
    return element


def table(headings: Iterable[Any], rows: Iterable[Iterable[Any]]) -> Element:
    body = (tag("tr", *(tag("td", cell) for cell in row)) for row in rows)
    return tag("div", tag("table", tag("tr", *(tag("th", each) for each in headings)), *body))


def image(data: bytes, kind: str, description: str) -> Element:
    return tag("img", src=f"data:image/{kind};base64,{base64.b64encode(data).decode()}", alt=description)


def document(title: str, *body: Element) -> bytes:
    head = (
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("meta", **{"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        tag("title", title),
        tag("style", _STYLE),
    )
    page = tag("html", tag("head", *head), tag("body", tag("h1", title), *body), lang="en")
    return f"<!DOCTYPE html>\n{tostring(page, 'unicode', method='html')}\n".encode(errors="replace")
