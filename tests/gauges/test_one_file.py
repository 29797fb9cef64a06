"""A gauge that is added as one file shows up everywhere, and is redacted by default."""

import csv
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from tests.daemon.test_dashboard import dashboard
from tests.daemon.test_metrics import daemon, samples
from tests.world import CHECKOUT, GAUGED, TABLES, put


@pytest.fixture
def session(world, monkeypatch):
    """New processes now run a copy of gauged that has the one file more."""
    package = world.gauged_with("gauges", Path(__file__).with_name("failures.py"))
    monkeypatch.chdir(package.parent)
    monkeypatch.setenv("PYTHONPATH", str(package.parent))
    session = world.session().prompt("go").call("Bash", command="ls")
    for _ in range(2):
        session.call("Bash", "Exit code 1", failed=True, command="secretctl --now")
    return session.save()


def run(*arguments):
    return subprocess.run([*GAUGED, *arguments], capture_output=True, text=True, check=True).stdout


def test_show_has_it_as_text_json_and_csv(world, session):
    row = {"mode": "interactive", "source": session.id, "label": "Bash secretctl"}

    text = run("show", "failures")
    document = json.loads(run("show", "failures", "--format", "json"))
    sheet = list(csv.DictReader(io.StringIO(run("show", "failures", "--format", "csv"))))

    assert re.search(r"failures +each tool call that failed", run("show", "--help"))
    assert text.count("interactive  Bash secretctl") == 2
    assert document["method"] == "A call failed if its result says so."
    assert document["rows"] == [row | {"by_project": {str(world.project): 1}}] * 2
    assert sheet == [row | {f"by_project.{world.project}": "1"}] * 2


def test_redaction_keeps_only_what_it_declared(world, session):
    redacted = json.loads(run("show", "failures", "--redact", "--format", "json"))

    row = {"mode": "interactive", "source": "s-1", "label": "label-1", "by_project": {"key-1": 1}}
    assert redacted["rows"] == [row] * 2
    for command in (
        "show failures",
        "show failures --format=csv",
        "report",
        "report --format=html",
    ):
        said = run(*command.split(), "--redact")
        assert [one for one in ("secretctl", session.id, "work/app") if one in said] == []


def test_the_report_has_its_line_figure_and_finding(session):
    text, document = run("report"), json.loads(run("report", "--format", "json"))

    assert re.search(r"FAILURES +2 calls failed", text)
    assert "A call failed (Bash secretctl)." in text
    assert document["failures"] == 2
    assert "<td>Bash secretctl</td>" in run("report", "--format", "html")


def test_the_dashboard_has_its_page(world, session):
    with dashboard(world) as url, httpx.Client(trust_env=False, timeout=60) as client:
        (link,) = re.findall(r'href="(/failures\?[^"&]*)', client.get(url).text)
        page = client.get(httpx.URL(url).join(link)).text

    assert page.count("<td>Bash secretctl</td>") == 2


def test_the_metrics_have_its_figure(world, session):
    with daemon(world) as port:
        assert samples(port)["week_failures",] == 2


@pytest.mark.parametrize(
    ("right", "wrong", "command", "said"),
    [
        ("", "", "show mine", "interactive  Bash ls"),
        ("GAUGE =", "gauge =", "report", "mine.py sets no GAUGE"),
        ("return Table(", "return list(", "show mine", "must give a Table of Structs"),
        ("    columns=", "    # ", "show mine", "has a table but no columns"),
        ("    method=", "    summary=Summary('selection', id), method=", "report", "already has"),
    ],
)
def test_the_documented_gauge_runs_and_mistakes_in_it_are_named(world, right, wrong, command, said):
    page = (CHECKOUT / "docs/develop/architecture.md").read_text().partition("## Adding a gauge")[2]
    code = "from gauged.gauges import Summary\n" + page.split("```")[1].removeprefix("python")
    package = world.gauged_with("gauges", put(world.user / "mine.py", code.replace(right, wrong)))
    world.session().prompt("go").call("Bash", "Exit code 1", failed=True, command="ls").save()

    done = subprocess.run(
        [sys.executable, "-m", "gauged", *command.split()],
        cwd=package.parent,
        capture_output=True,
        text=True,
        check=False,
    )

    assert said in (done.stderr if wrong else done.stdout)
    assert done.returncode == bool(wrong)


def test_the_manual_lists_every_table():
    manual = (CHECKOUT / "docs/commands.md").read_text().partition("## Tables")[2]

    listed = set(re.findall(r"^\| `(\w+)` \|", manual.partition("\n## ")[0], re.MULTILINE))

    assert listed == set(TABLES)
