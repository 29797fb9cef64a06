"""A mistake in config.toml is always named, and stops archiving only if it could hide a rule."""

import pytest

from tests.world import put

EXCLUSION = "[archive]\nexclude = ['payroll']\n"


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("[archive]\nexlude = []", "exlude"),
        ("[archive]\nskip = ['payroll']", "skip"),
        ("[archiv]\nexclude = ['payroll']", "archiv"),
        ("[privacy]\nnever = ['payroll']", "privacy"),
        ("exclude = ['payroll']", "exclude"),
        ("[advice]\nexclude = ['payroll']", "exclude"),
        ("[advice]\nmin_days = seven\nexclude = ['payroll']", "line 2"),
        ("[advice]\narchive]\nskip = ['payroll']", "line 2"),
        ("[[archive]]\nexclude = ['payroll']", "archive"),
        ("[archive]\nexclude = ['a']\n[archive]\nexclude = ['payroll']", "line 3"),
        ('[archive]\nexclude = "app"', "archive.exclude"),
        ('[archive]\nexclude = [""]', "archive.exclude"),
        ('[archive]\nexclude = ["C:\\Users"]', "single quotes"),
        ("[archive]\nexclude = ['$CLIENTS/acme']", "$CLIENTS"),
        ("[archive]\nexclude = ['$HOME/${WHO}']", "${WHO}"),
        ("[archive]\nexclude = ['$HOMEDIR/a']", "$HOMEDIR"),
        ("[archive]\nexclude = ['%USERPROFILE%/a']", "%USERPROFILE%"),
        ("[archive\n", "line 1"),
        (b"[archive]\nexclude = ['caf\xe9']", "UTF-8"),
    ],
)
def test_what_may_be_an_exclusion_stops_archiving_and_says_so(world, config, cause):
    put(world.home.config, config)
    session = world.session().prompt("hi")

    for said in (world.fail("report"), world.findings("fail")):
        assert cause in said
        assert "nothing is archived" in said
    assert world.archived(session.path) is None


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        (EXCLUSION + "[advice]\nmin_sesions = 5", "min_sesions"),
        (EXCLUSION + "[advice]\nkepp = ['deploy']", "kepp"),
        (EXCLUSION + "[advise]\nkeep = ['deploy']", "advise"),
        (EXCLUSION + "[metrics]\nport = 'high'", "metrics.port"),
        (EXCLUSION + "[prices.mine]\ninput = -1", "prices.mine"),
        (EXCLUSION + "retention_days = 0", "archive.retention_days"),
        (EXCLUSION + "retention_day = '30'", "retention_day"),
        ("[advice]\nmin_days = seven\n" + EXCLUSION, "line 2"),
        (b"# caf\xe9\n" + EXCLUSION.encode(), "UTF-8"),
    ],
)
def test_any_other_mistake_is_named_while_archiving_and_exclusions_go_on(world, config, cause):
    put(world.home.config, config)
    kept, excluded = world.session().prompt("hi"), world.session("/w/payroll").prompt("hi")

    (finding,) = [f for f in world.json("report")["findings"] if f["kind"] == "config_mistake"]
    assert cause in finding["names"][0]
    assert cause in world.run("show", "sessions").err
    assert cause in world.findings("warn")
    assert world.archived(kept.path) == kept.path.read_bytes()
    assert world.archived(excluded.path) is None


def test_a_retention_that_is_not_toml_hides_no_exclusion(world):
    put(world.home.config, "[archive]\nretention_days = 1y")
    session = world.session().prompt("hi")

    assert "line 2" in world.run("sync").err
    assert world.archived(session.path)
