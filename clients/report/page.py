"""A report as one page. It has no script, and its policy forbids any request."""

import re
from html import escape
from pathlib import Path

from ...daemon.report.figures import Figures
from ...daemon.report.sections import Section, Table, brief, periods, ratio, sections, share
from ...layers.answers.reply import counted
from ...layers.perimeter.escapes import one_line
from .charts import served_chart, time_charts

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
_HALF_WIDTH = {"largest", "repeated"}
_RESULTS = ("pass", "fail", "skip")


def page_of(report_json: str) -> str:
    figures = Figures.model_validate_json(report_json)
    title = _text(f"Ridgeline report: {figures.project}" if figures.project else "Ridgeline report")
    facts = [f"Made {figures.made}", counted(figures.transcripts, "transcript")]
    facts += [f"tokens since {figures.since}"] * bool(figures.since) + ["public names only"] * figures.public
    style = Path(__file__).with_name("page.css").read_text("utf-8")
    body = "\n".join(_section(section, figures) for section in sections(figures))
    notes = "".join(f"<p>Note: {_text(note)}</p>" for note in figures.notes)
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<header><h1>{title}</h1><p>{_text(" · ".join(facts))}</p></header>
<main>
{body}
</main>
<footer>{notes}<p>Totals are the agents' own counts. The sizes of reads and ridges are estimates.</p></footer>
</body>
</html>
"""


def _text(value: str) -> str:
    """The one way by which words get into the page."""
    return escape(one_line(value))


def _prose(value: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", _text(value))


def _section(section: Section, figures: Figures) -> str:
    words = "".join(f"<p>{_prose(sentence)}</p>" for sentence in section.sentences)
    tables = "".join(_table(table) for table in section.tables if table.rows)
    totals, counts = figures.totals, figures.memories.counts
    match section.key:
        case "tax" if totals.responses:
            tiles = {"tokens read for each written": ratio(totals.tax), "read": brief(totals.read)}
            tiles |= {"of that from the cache": share(totals.cached, totals.read), "written": brief(totals.written)}
            words = _tiles(tiles) + f"<p>{_text(' '.join(section.sentences))}</p>"
        case "time":
            words = time_charts(*periods(figures.days))
            tables = f"<details><summary>The figures</summary>{tables}</details>"
        case "served" if figures.serving.answers:
            words = served_chart(figures.serving) + words
        case "memories" if any(counts.values()):
            words = _tiles({name.replace("_", " "): f"{count:,}" for name, count in counts.items()})
            words += "".join(f"<p>{_prose(sentence)}</p>" for sentence in section.sentences[1:])
    width = ' class="half"' if section.key in _HALF_WIDTH else ""
    return f'<section id="{section.key}"{width}><h2>{_text(section.title)}</h2>{words}{tables}</section>'


def _tiles(values: dict[str, str]) -> str:
    tiles = (f"<div><dt>{_text(label)}</dt><dd>{_text(value)}</dd></div>" for label, value in values.items())
    return f'<dl class="tiles">{"".join(tiles)}</dl>'


def _table(table: Table) -> str:
    head = "".join(f'<th scope="col">{_text(column)}</th>' for column in table.columns)
    rows = (
        f'<tr><th scope="row">{_text(label).replace("/", "/<wbr>")}</th>{"".join(map(_cell, cells))}</tr>'
        for label, *cells in table.rows
    )
    kind = "numbers" if table.numeric else "words"
    return f'<table class="{kind}"><thead><tr>{head}</tr></thead><tbody>{"".join(rows)}</tbody></table>'


def _cell(value: str) -> str:
    return f'<td class="result {value}">{value}</td>' if value in _RESULTS else f"<td>{_prose(value)}</td>"
