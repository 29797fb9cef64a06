"""What has had no use so far, while the evidence is too thin for advice."""


def test_with_thin_evidence_one_line_says_what_is_unused_and_its_command_names_it(world):
    skills = {"ship": "Ships.", "idle": "Waits. " * 40, "old": "Was used."}
    world.session(days_ago=40).prompt("go").skills(skills).invoke_skill("old").say("done")
    world.session().prompt("go").skills(skills).invoke_skill("ship").say("done")

    (line,) = [one for one in world.screen("report") if "unused" in one]
    rows = world.json(*line.rpartition(": gauged ")[2].split())["rows"]

    assert line.startswith("NOT USED YET 1 skill, ")
    assert [(row["name"], row["offered"]) for row in rows] == [("idle", 1)]
    assert "1 of 3 skills" in world.run("show", "unused").out
    assert "needs" not in world.run("report").out


def test_when_all_is_used_the_report_has_no_such_line(world):
    world.session().prompt("go").skills({"ship": "Ships."}).invoke_skill("ship").say("done")

    assert "NOT USED" not in world.run("report").out
    assert world.json("report")["unused"]["counts"] == {}
