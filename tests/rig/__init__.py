"""The real Claude Code, run against a scripted Messages API with no network but loopback.

claude.run("fix it", call("Read", file_path="a.py"), say("Fixed."))
"""

from tests.rig.claude import CURRENT, Claude, Run
from tests.rig.script import call, delegate, say

__all__ = ["CURRENT", "Claude", "Run", "call", "delegate", "say"]
