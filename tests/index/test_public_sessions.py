"""The expected counts were made independently of gauged, and are published with the data."""

COUNTS = {
    "sessions": 90,
    "subagents": 72,
    "tool_calls": 1054,
    "reads": 175,
    "compactions": 1,
    "unparsed_lines": 0,
    "requests": 1145,
    "tokens": {
        "input": 115_561,
        "cache_creation": 3_399_706,
        "cache_read": 51_978_113,
        "output": 314_341,
    },
}


def counts(world):
    corpus = world.corpus()
    return {name: corpus[name] for name in COUNTS}


def test_counts_hold_after_the_sources_are_deleted_and_after_a_rebuild(public):
    assert counts(public) == COUNTS
    public.sweep()
    assert counts(public) == COUNTS
    public.run("sync", "--rebuild")
    assert counts(public) == COUNTS


def test_every_file_comes_back_byte_for_byte_with_zstd_alone(public):
    public.run("sync")
    files = [path for path in (public.root / "projects").rglob("*") if path.is_file()]

    assert len(files) == 187
    assert [path for path in files if public.archived(path) != path.read_bytes()] == []


def test_every_record_type_is_known(public):
    public.run("sync")

    assert "every record type is known" in public.findings("ok")


def test_typed_skills_are_told_from_built_in_commands(public):
    typed = {row["name"]: row["typed"] for row in public.rows("skills") if row["typed"]}

    assert typed == {
        "publish-session": 2,
        "ir:test-mac": 2,
        "ir:test-sub-fg": 1,
        "ir:test-sub-bg": 1,
        "init": 1,
    }
