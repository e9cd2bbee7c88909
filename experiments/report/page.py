"""A report as one HTML page."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from xml.etree.ElementTree import Element

from jaxcade.experiments.report.blocks import Block, Chart, Clip, Heading, Note, Table, cell_text
from jaxcade.experiments.report.charts import encoded
from jaxcade.experiments.report.markup import document, image, table, tag


def page(title: str, blocks: Iterable[Block]) -> bytes:
    return document(title, *_side_by_side(blocks))


def _side_by_side(blocks: Iterable[Block]) -> Iterator[Element]:
    for are_charts, neighbours in groupby(blocks, lambda block: isinstance(block, Chart)):
        elements = map(_element, neighbours)
        yield from [tag("section", *elements)] if are_charts else elements


def _element(block: Block) -> Element:
    match block:
        case Heading(text):
            return tag("h2", text)
        case Note(text):
            return tag("p", text)
        case Chart(title, figure):
            return image(encoded(figure, "svg"), "svg+xml", title)
        case Clip(gif, caption):
            return tag("figure", image(gif, "gif", "A clip of play"), tag("figcaption", caption))
        case Table(title, headings, rows, is_open):
            cells = table(headings, (map(cell_text, row) for row in rows))
            return tag("details", tag("summary", title), cells, **{"open": ""} if is_open else {})
