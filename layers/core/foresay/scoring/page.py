"""Render the report as one self-contained HTML file. The console shares its templates and stylesheet."""

from functools import cache
from importlib.resources import files

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, PrefixLoader, StrictUndefined

from foresay.domain.text import well_formed
from foresay.scoring import figures
from foresay.scoring.fan_plot import fan_plot
from foresay.scoring.other_rules import LOG_CLIP
from foresay.scoring.report import Report


def environment(*loaders: BaseLoader) -> Environment:
    """Build a Jinja environment that escapes HTML and has the report's filters and templates.

    Templates from `loaders` can import the report's macros, such as those in `scoring/parts.html`.
    """
    scoring_loader = PrefixLoader({"scoring": PackageLoader("foresay.scoring")})
    built = Environment(
        loader=ChoiceLoader([*loaders, scoring_loader]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    built.filters.update({function.__name__: function for function in figures.FILTERS})
    built.globals.update(
        axis=figures.axis, fan_plot=fan_plot, HEAT_EDGES=figures.HEAT_EDGES, LOG_CLIP=LOG_CLIP
    )
    return built


@cache
def stylesheet() -> str:
    """Return the CSS that the report and the console share."""
    return (files("foresay.scoring") / "templates" / "foresay.css").read_text(encoding="utf-8")


def load_templates() -> None:
    """Compile the report's templates now, so that rendering it later is quick."""
    built = _report_environment()
    for name in built.list_templates(["html"]):
        built.get_template(name)


def render_report(report: Report) -> str:
    """Return the report as an HTML page that loads nothing from the network."""
    template = _report_environment().get_template("scoring/report.html")
    return well_formed(template.render(report=report, stylesheet=stylesheet()))


_report_environment = cache(environment)
