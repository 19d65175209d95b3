"""A view as HTML: one self-contained page, or a fragment for a notebook."""

import base64
import hashlib
import io
import re
import warnings
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from calibrate.data.files import write_text
from calibrate.render import charts
from calibrate.render.html.listed import listed
from calibrate.render.html.viewer import SCRIPTS, STYLES, assets
from calibrate.render.target import HTML, checked_target
from calibrate.render.text import clip, printable
from calibrate.render.view import Chart, View

MOST_IN_NOTEBOOK = 5

_TAG = re.compile(r"<[^>]+>")
_COLOUR = re.compile("|".join(charts.COLOURS.values()))
_VARIABLES = {colour: f"var(--{name})" for name, colour in charts.COLOURS.items()}


def save(view: View, path: Path) -> None:
    write_text(checked_target(path, HTML), page(view))


def page(view: View) -> str:
    """The whole report. Its policy lets one script run, and nothing be fetched."""
    view = _lone(view)
    script, parts = assets(*SCRIPTS, "cases.js"), [*view.more_parts(), *view.parts]
    listings = [one.listing and one.listing() for one in (view, *parts)]
    allowed = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _render(
        "page.html",
        view=view,
        script=Markup(script),
        allowed=allowed,
        data=Markup(listed(listings)),
        listings=listings,
        gathered=parts,
        anchors={part.title or part.name: at for at, part in enumerate(parts, 1)},
        made=datetime.now(UTC),
    )


def fragment(view: View) -> str:
    """The answer and its evidence, with no script, and styles that reach nothing else."""
    view = _lone(view)
    return _render("fragment.html", view=view, listing=view.listing and view.listing())


def _lone(view: View) -> View:
    """A view that only counts its parts gives way to its part, where it has just one."""
    return view.parts[0] if len(view.parts) == 1 and view.headline == view.title else view


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def _inline(chart: Chart) -> Markup:
    """A chart whose colours and type follow the page's theme."""
    return Markup(_TAG.sub(_themed, re.sub(r"<style.*?</style>", "", _svg(chart), count=1)))


def _image(chart: Chart) -> str:
    """A chart as an image's address: a notebook that is not yet trusted strips inline SVG."""
    return f"data:image/svg+xml;base64,{base64.b64encode(_svg(chart).encode()).decode()}"


def _svg(chart: Chart) -> str:
    from matplotlib import rc_context, rcParamsDefault
    from matplotlib.figure import Figure

    out = io.StringIO()
    plain: Any = {key: value for key, value in rcParamsDefault.items() if key != "backend"}
    plain |= {"svg.fonttype": "none", "svg.hashsalt": "calibrate"}
    with rc_context(plain), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # the browser has the fonts
        figure = Figure((charts.WIDTH, chart.height), layout="constrained")
        chart.draw(figure.add_subplot())
        unsigned = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        figure.savefig(out, format="svg", transparent=True, metadata=unsigned)
    return "<svg" + out.getvalue().partition("<svg")[2]


def _themed(tag: re.Match[str]) -> str:
    text = re.sub(rf'^<g id="{charts.PICK}', '<g data-pick="', " ".join(tag[0].split()))
    text = re.sub(r'^<g id="[^"]*"', "<g", text)
    text = re.sub(r"font-family: [^;\"]*;? ?", "", text)
    return _COLOUR.sub(lambda colour: _VARIABLES[colour[0]], text)


def _render(template: str, **values: object) -> str:
    text = _templates().get_template(template).render(values)
    return text.encode(errors="replace").decode()  # a lone surrogate could not be saved


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("calibrate.render", "html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    templates.filters.update(inline=_inline, image=_image, clip=clip, sentence=_sentence)
    templates.globals.update(
        style=Markup(assets(*STYLES, "report.css")),
        most_in_notebook=MOST_IN_NOTEBOOK,
    )
    return templates
