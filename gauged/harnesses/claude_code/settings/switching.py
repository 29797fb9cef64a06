"""Claude Code's settings that take an item out of the boot."""

from gauged.harnesses.switches import Switches


class ClaudeSwitches(Switches):
    pass
