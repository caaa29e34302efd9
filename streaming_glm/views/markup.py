"""HTML from plain text. Every string from a model or its data is escaped here, and only here."""

from collections.abc import Iterable, Sequence
from html import escape

LONG_TABLE = 40  # rows; a longer one scrolls in a box

# Colours are inherited or translucent, so that a dark notebook theme needs no rules of its own.
STYLE = """
.streaming-glm p { margin: .3em 0; overflow-wrap: anywhere }
.streaming-glm .note { border-left: 3px solid #e69f00; padding-left: .6em }
.streaming-glm .scroll { overflow: auto; margin: .7em 0; width: fit-content; max-width: 100% }
.streaming-glm .long { max-height: 32em }
.streaming-glm table { border-collapse: collapse; table-layout: auto; margin: 0;
  font-variant-numeric: tabular-nums }
.streaming-glm th, .streaming-glm td { padding: .25em .8em; text-align: right;
  white-space: nowrap; border-bottom: 1px solid #8884 }
.streaming-glm tr > :first-child { text-align: left; white-space: pre-wrap;
  overflow-wrap: break-word; max-width: 28em }
"""


def element(tag: str, text: str, css_class: str = "") -> str:
    attribute = f' class="{css_class}"' if css_class else ""
    return f"<{tag}{attribute}>{escape(text)}</{tag}>"


def paragraphs(lines: Iterable[str], css_class: str = "") -> str:
    return "".join(element("p", line, css_class) for line in lines)


def table(titles: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    body = "\n".join(_row("td", cells) for cells in rows)
    head, box = _row("th", titles), "scroll long" if len(rows) > LONG_TABLE else "scroll"
    return f'<div class="{box}"><table><thead>{head}</thead><tbody>{body}</tbody></table></div>'


def image(source: str, description: str) -> str:
    return f'<img alt="{escape(description)}" src="{escape(source)}">'


def styled(markup: str) -> str:
    # Notebooks would otherwise typeset whatever stands between two dollar signs.
    classes = "streaming-glm tex2jax_ignore mathjax_ignore"
    return f'<div class="{classes}"><style>{STYLE}</style>{markup}</div>'


def _row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(element(tag, cell) for cell in cells)}</tr>"
