"""Turns a `Report` into printed text, files and a page."""

import base64
import itertools
import re
import textwrap
from collections.abc import Iterator, Sequence
from html import escape

import labelsep
from labelsep.report import formats
from labelsep.report.content import Csv, Report, Section, Table

PAGE = "report.html"


def text(report: Report) -> str:
    """Returns the conclusion and its notes, as they are printed."""
    wrap = textwrap.TextWrapper(120, subsequent_indent="    ", break_on_hyphens=False).fill
    return "\n".join(wrap(block) if tag == "p" and report.wrapped else block for tag, block in _blocks(report))


def files(report: Report, *, with_page: bool, vectors: Sequence[str] = ()) -> dict[str, bytes]:
    """Returns each file's content by name. The page and its figures, in PNG and as `vectors`, need `with_page`."""
    contents = {
        name: formats.csv(file.table, rounded=file.rounded) if isinstance(file, Csv) else file
        for name, file in report.files.items()
    }
    contents["summary.json"] = formats.summary({"conclusion": text(report).splitlines(), **report.summary})
    if with_page:
        sections = list(report.sections())
        images = _figures(sections, ("png", *vectors))
        contents |= {**images, PAGE: _render(report, sections, images).encode()}
    return contents


def page(report: Report) -> str:
    """Returns one self-contained HTML page, with all text escaped."""
    sections = list(report.sections())
    return _render(report, sections, _figures(sections, ("png",)))


def _figures(sections: list[Section], suffixes: Sequence[str]) -> dict[str, bytes]:
    figures = [section.figure for section in sections if section.figure]
    if not figures:
        return {}
    from labelsep.report import plots  # matplotlib is slow to import.

    return {x.file.removesuffix("png") + suffix: plots.saved(x.drawing, suffix) for x in figures for suffix in suffixes}


def _render(report: Report, sections: list[Section], images: dict[str, bytes]) -> str:
    import jinja2  # A run without a page starts sooner without it.

    environment = jinja2.Environment(loader=jinja2.PackageLoader("labelsep.report"), autoescape=True, trim_blocks=True)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    template, footer = environment.get_template(PAGE), f"Made by labelsep {labelsep.__version__}. {report.credit}"
    lead = report.lead and report.lead()
    conclusion = _blocks(report._replace(notices=()) if lead else report)
    parts = {"lead": lead, "notices": report.notices, "conclusion": conclusion, "sections": sections, "images": images}
    return template.render(title=report.title, footer=footer, **parts)


def _blocks(report: Report) -> Iterator[tuple[str, str]]:
    """Yields each paragraph as one line with the tag `p`, and each run of tables with the tag `pre`."""
    blocks = [*report.conclusion, *(f"Note: {notice}" for notice in report.notices)]
    for is_table, run in itertools.groupby(blocks, lambda block: isinstance(block, Table)):
        if is_table:
            yield "pre", "\n".join(line for table in run if isinstance(table, Table) for line in table.lines)
        else:
            yield from (("p", re.sub(r"(?<=\S)\s+", " ", str(paragraph)).rstrip()) for paragraph in run)


class Displayed:
    """Lets a result show its report when it is printed, in a notebook, and as a page."""

    def _report(self) -> Report:
        raise NotImplementedError

    def to_html(self) -> str:
        """Returns the report as one self-contained page."""
        return page(self._report())

    def __repr__(self) -> str:
        return text(self._report())

    def _repr_html_(self) -> str:
        report = self._report()
        return f"<pre>{escape(text(report))}</pre>{report.preview()}"
