"""The templates, and what they may use."""

import base64
import functools
import hashlib
import itertools
import re
from importlib import resources

import jinja2

from gauged.advice import wording as advice
from gauged.core import output, words
from gauged.core.findings import Finding
from gauged.core.text import printable
from gauged.core.window import moment_of, ms_of
from gauged.gauges import Topic
from gauged.gauges.measures import session_wording
from gauged.gauges.measures.ranking import GROUPINGS
from gauged.gauges.measures.stacks import SOURCE_NAMES
from gauged.gauges.why import wording as why
from gauged.report import conversation, search_results
from gauged.report.charts import axes
from gauged.report.pages import address, figures, paging


def render(template: str, **values: object) -> str:
    return _templates().get_template(f"{template}.html").render(values)


@functools.cache
def content_policy() -> str:
    """Nothing can be fetched from anywhere, and only the page's own script can run."""
    digest = base64.b64encode(hashlib.sha256(_asset("page.js").encode()).digest()).decode()
    return (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "img-src data:; form-action 'self'; base-uri 'none'"
    )


def _spelled_out(value: object) -> object:
    is_text = isinstance(value, str) and not hasattr(value, "__html__")
    return printable(str(value)) if is_text else value


def _asset(name: str) -> str:
    return (resources.files("gauged.report") / "templates" / name).read_text("utf-8")


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=_spelled_out,
    )
    environment.globals.update(
        advice=advice,
        axes=axes,
        why=why,
        words=words,
        profiled=session_wording,
        groupings=list(GROUPINGS),
        source_names=SOURCE_NAMES,
        talk=conversation,
        hit_wording=search_results,
        figures=figures,
        paging=paging,
        periods=address.PERIODS,
        selectors=address.SELECTORS,
        Topic=Topic,
        asset=_asset,
        content_policy=content_policy,
        moment_of=moment_of,
        ms_of=ms_of,
    )
    environment.filters.update(
        runs=lambda pieces: itertools.groupby(pieces, lambda piece: piece.url),
        sentence=lambda text: text[:1].upper() + text[1:],
        name_parts=lambda name: re.split(r"(?<=[:_/.])(?=[^\W_])", name),
    )
    environment.tests.update(
        alert=lambda block: isinstance(block, output.Alert),
        bullet=lambda block: isinstance(block, output.Bullet),
        paragraph=lambda block: isinstance(block, output.Paragraph | output.Line),
        finding=lambda row: isinstance(row, Finding),
    )
    return environment
