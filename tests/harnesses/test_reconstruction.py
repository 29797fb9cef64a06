"""Boots that are known only from a snapshot, against the requests that the real program sent."""

import json
import subprocess
from dataclasses import dataclass

import pytest

from gauged.harnesses.claude_code.settings import layers
from tests.rig import Claude
from tests.rig.marked import Manifest, markers, skill, text_of
from tests.rig.programs import ISOLATE
from tests.world import put

versions = pytest.mark.parametrize("version", ["2.1.168", "2.1.242"])


@dataclass(frozen=True)
class Managed(Claude):
    """In a mount namespace of its own, where the `etc` beside its home lies over /etc."""

    def _execute(self, command, script, env):
        mount = f'mount -t overlay etc -o "lowerdir={self.home.parent}/etc:/etc" /etc && exec "$@"'
        wrapper = ["unshare", "--mount", "sh", "-c", mount, "sh"]
        if subprocess.run([*ISOLATE, *wrapper, "true"], check=False).returncode:
            pytest.skip("an overlay mount is needed to give Claude Code managed settings")
        return super()._execute([*wrapper, *command], script, env)


def sent_and_reconstructed(world, claude):
    world.install_hooks_only()
    run = claude.run("begin")
    Manifest(world, run.session, 0).assert_is(run.requests[0])
    return markers(text_of(run.requests[0]))


@versions
def test_a_memory_folder_that_the_projects_settings_name(world, version):
    index = put(world.user / "projects/app/memory/MEMORY.md", "- MARK-moved\n")
    put(world.memory / "MEMORY.md", "- MARK-default\n")
    settings = {"autoMemoryDirectory": str(index.parent)}
    put(world.project / ".claude/settings.json", json.dumps(settings))

    assert sent_and_reconstructed(world, Claude(world.user, world.project, version)) == {"moved"}
    assert world.archived(index) == index.read_bytes()


@pytest.mark.parametrize(
    ("version", "expected"), [("2.1.168", {"project", "mine", "ours"}), ("2.1.242", set())]
)
def test_the_repositorys_local_settings_from_a_subfolder(world, version, expected):
    subprocess.run(["git", "init", "-q", world.project], check=True)
    put(world.project / "CLAUDE.md", "MARK-project")
    put(world.root / "skills/mine/SKILL.md", skill("mine", "mine"))
    put(world.root / "skills/ours/SKILL.md", skill("ours", "ours"))
    put(world.root / "skills/near/SKILL.md", skill("near", "near"))
    hidden = {"mine": "off", "ours": "off"}
    settings = {"claudeMdExcludes": ["**/app/CLAUDE.md"], "skillOverrides": hidden}
    put(world.project / ".claude/settings.local.json", json.dumps(settings))
    own = put(
        world.project / "src/.claude/settings.local.json", '{"skillOverrides": {"near": "off"}}'
    )

    assert sent_and_reconstructed(world, Claude(world.user, own.parents[1], version)) == expected


@versions
@pytest.mark.parametrize("name", ["\N{ROCKET} caf\u00e9", "long" * 30 + "/" + "\N{ROCKET}er" * 30])
def test_the_memory_of_a_project_with_an_emoji_or_a_very_long_path(world, version, name):
    cwd = put(world.base / name / "a.py", "").parent
    claude = Claude(world.user, cwd, version)
    claude.run("make the folder")
    (folder,) = (world.root / "projects").iterdir()
    put(folder / "memory/MEMORY.md", "- MARK-index\n")

    assert sent_and_reconstructed(world, claude) == {"index"}


@versions
def test_managed_instructions_rules_skills_and_drop_ins(world, monkeypatch, version):
    managed = world.base / "etc/claude-code"
    monkeypatch.setattr(layers, "MANAGED_FOLDERS", [str(managed)])
    put(managed / "CLAUDE.md", "MARK-file")
    put(managed / ".claude/rules/a.md", "MARK-rule")
    put(managed / "rules/a.md", "MARK-misplaced")
    put(managed / ".claude/skills/policy/SKILL.md", skill("policy", "skill"))
    put(managed / ".claude/agents/auditor.md", skill("auditor", "agent"))
    put(managed / "managed-settings.json", '{"claudeMd": "MARK-outranked"}')
    put(managed / "managed-settings.d/10.json", '{"claudeMd": "MARK-key <!-- MARK-comment -->"}')

    sent = sent_and_reconstructed(world, Managed(world.user, world.project, version))
    assert sent == {"file", "rule", "skill", "agent", "key", "comment"}
