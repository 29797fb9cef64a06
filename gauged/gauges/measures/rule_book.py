"""The rules of each text: as gauged reads them, and as config.toml corrects them."""

import functools
import os

from gauged.core.errors import GaugedError
from gauged.core.settings import RuleSettings
from gauged.evidence.stores import Stores
from gauged.parsing.rules.checks import Check
from gauged.parsing.rules.commands import Command
from gauged.parsing.rules.find import Found, Rule, rules_in
from gauged.system.paths import ends_with


class RuleBook:
    def __init__(self, stores: Stores) -> None:
        self.path = str(stores.home.config)
        self._own = [(one, self._check_of(one)) for one in stores.settings.rules.values()]
        self._matched: set[int] = set()
        self.of = functools.cache(self._of)
        self.everywhere = [Rule(0, c.described(), c) for one, c in self._own if not one.text]
        """Those of config.toml that belong to no line, and so hold in every session."""

    def is_own(self, check: Check) -> bool:
        return any(check is own for _, own in self._own)

    def unmatched(self) -> list[str]:
        """The texts in config.toml that no line has held so far."""
        texts = (one.text for n, (one, _) in enumerate(self._own) if n not in self._matched)
        return list(filter(None, texts))

    def _of(self, path: str, text: str) -> Found:
        rules, conditional, lines = _rules_in(text)
        for number, (own, check) in enumerate(self._own):
            if not own.text or (own.path and not ends_with(path, os.path.expanduser(own.path))):
                continue
            held = {n: one.strip() for n, one in enumerate(text.split("\n"), 1) if own.text in one}
            old = [rule for rule in (*rules, *conditional) if own.text in rule.text]
            if held or old:
                self._matched.add(number)
            rules = [rule for rule in rules if rule not in old]
            conditional = [rule for rule in conditional if rule not in old]
            places = held or {rule.line: rule.text for rule in old}
            rules += [Rule(line, said, check) for line, said in places.items() if not own.ignore]
        return Found(rules, conditional, lines)

    def _check_of(self, own: RuleSettings) -> Check:
        def commands(texts: list[str]) -> tuple[Command, ...]:
            found = {text: Command.of(text) for text in texts}
            if bad := next((text for text, command in found.items() if not command), None):
                raise GaugedError(
                    f"{self.path}: a rule names {bad!r}, which is not one plain command. "
                    "Give a program and its arguments, without a pipe, && or a redirect."
                )
            return tuple(filter(None, found.values()))

        banned, preferred = commands(own.never_run), commands(own.instead)
        return Check(banned, unedited=tuple(own.never_edit), preferred=preferred)


_rules_in = functools.lru_cache(maxsize=1024)(rules_in)
