"""The settings of a harness that take an item out of the boot."""


class Switches:
    pass
