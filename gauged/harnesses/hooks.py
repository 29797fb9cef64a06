"""Installing hooks into a harness, and finding out why they do not run."""


class Hooks:
    pass
