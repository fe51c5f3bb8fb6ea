"""What a task returns, and its three renderings: `report.json`, `report.html` and the terminal summary."""

import base64
import io
import platform
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any

import jinja2
from rich import box
from rich.table import Table as TerminalTable
lazy import matplotlib.figure

from gramrun.console import stdout
from gramrun.files import write_bytes, write_json
from gramrun.records import FORMAT_VERSION, REPORT_HTML, REPORT_JSON, ReportSchema, read_record
from gramrun.run import Run
from gramrun.threads import thread_count

_PACKAGES = ("gram-solvers", "hydra-core", "lightning", "numba", "numpy", "torch")

type Drawing = matplotlib.figure.Figure  # as a dataclass field's annotation, the class would be imported


@dataclass(frozen=True)
class Table:
    title: str
    columns: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    drawing: Drawing

    def data_uri(self) -> str:
        image = io.BytesIO()
        self.drawing.savefig(image, format="png", dpi=130)
        return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()


@dataclass(frozen=True, kw_only=True)
class Page:
    """What `report.html` shows beyond the summary."""

    title: str
    figures: list[Figure]
    tables: list[Table] = field(default_factory=list)
    html: str = ""  # inserted as it is, so render it with autoescape


@dataclass(frozen=True, kw_only=True)
class Outcome:
    results: dict[str, Any]  # plain JSON values
    tables: list[Table] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    page: Page | None = None


def write_report(run: Run, outcome: Outcome, wall_seconds: float) -> dict[str, Any]:
    """Write the page, then `report.json`, whose presence marks the run as finished. A paused run has none."""
    report = {
        "format_version": FORMAT_VERSION,
        "results": outcome.results,
        "config": run.config,
        "inputs": run.inputs,
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
        "machine": {"platform": platform.platform(), "threads": thread_count()},
        "wall_seconds": round(wall_seconds, 3),
        "resumed": run.resumed,
        "paused": run.paused,
        "summary": {"tables": [asdict(table) for table in outcome.tables], "notes": outcome.notes},
    }
    if outcome.page:
        templates = jinja2.Environment(loader=jinja2.PackageLoader("gramrun"), autoescape=True)
        page = templates.get_template(REPORT_HTML).render(page=outcome.page, report=report)
        write_bytes(run.folder / REPORT_HTML, page.encode())
    written = [path.relative_to(run.folder).as_posix() for path in run.files()]
    report["files"] = list(dict.fromkeys(written if run.paused else [*written, REPORT_JSON]))
    if not run.paused:
        write_json(run.folder / REPORT_JSON, report)
        run.commit()
    return report


def finished_report(run: Run) -> dict[str, Any] | None:
    """The report of an earlier attempt, if that ran to its end and its files are all still there."""
    if run.is_staged or not (run.resumed and (run.folder / REPORT_JSON).exists()):
        return None
    report = read_record(run.folder / REPORT_JSON, ReportSchema)
    return report if all((run.folder / name).exists() for name in report["files"]) else None


def print_table(table: Table) -> None:
    shown = TerminalTable(title=table.title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    for position, column in enumerate(table.columns):
        shown.add_column(column, justify="right" if position else "left", overflow="fold")
    for row in table.rows:
        shown.add_row(*row)
    if not stdout.is_terminal:  # a log file has no right edge to fold at
        stdout.width = 1000
    stdout.print(shown)


def print_summary(run: Run, report: dict[str, Any]) -> None:
    for table in report["summary"]["tables"]:
        print_table(Table(**table))
    for line in [*report["summary"]["notes"], *(f"Wrote {run.folder / name}" for name in report["files"])]:
        stdout.print(line, soft_wrap=True)
