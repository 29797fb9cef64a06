"""A history in which every name tries to be markup, and holds a word that must not be shared."""

from gauged.harnesses.claude_code.author import define_skill, project_folder
from tests.world import put

SECRET = "zebra"
MARKUP = f'<img src=x onerror="document.title=1">{SECRET}'
SKILL = f"{SECRET}<script>alert(1)</script>[a](//localhost)|{{{{7*7}}}}\x1b[31m\u202e"
PASSAGE = f"Always drain the </blockquote>{MARKUP} queue before you rotate the staging key"


def write(world):
    cwd = f"/work/{MARKUP}"
    memory = project_folder(world.root, cwd) / "memory"
    note = memory / f"{MARKUP}&'#?.md"
    skills = {SKILL: MARKUP * 5, f"{SECRET}-kit:{MARKUP}": MARKUP * 5, f"{SECRET}-used": "x"}
    skills[f"{MARKUP}\x1b[31m"] = MARKUP * 5
    define_skill(world.root, f"{MARKUP}\x1b[31m")
    put(world.home.config, "[advice]\nmin_sessions = 2\nmin_days = 0\n")
    put(memory / "MEMORY.md", "- filler\n" * 200 + f"- [{MARKUP}]({SECRET}-cut.md)\n")
    for days_ago in (9, 3, 2, 1):
        session = world.session(cwd, days_ago=days_ago, model=f"{SECRET}-model").prompt(MARKUP)
        session.skills(skills).instructions({f"{cwd}/CLAUDE.md": MARKUP * (10 - days_ago)})
        session.system(MARKUP, {f"mcp__{SECRET}__{MARKUP}": MARKUP * 5, "Read": "Reads."})
        if days_ago == 9:
            session.write(note, PASSAGE)
        else:
            session.recall(note, PASSAGE).read(note, PASSAGE).say(PASSAGE)
            session.invoke_skill(f"{SECRET}-used").compact().read(note, PASSAGE)
    return note
