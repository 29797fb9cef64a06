"""What a study is: its population, measures, floors, predictions and verdict rule.

Registrations store a `Spec`, so give every new field a default.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from gauged.core.steps import Mode

ANALYSER = 2
"""The version of the measures. Raise it when one changes: earlier registrations are then void."""

Verdict = Literal["void", "instrument-insufficient", "refuted", "supported", "revised"]
Instrument = Literal["boot_text", "skill_listing"]
Count = Annotated[int, Meta(ge=0, le=10**9)]


class _Table(Struct, forbid_unknown_fields=True):
    pass


class Population(_Table):
    modes: Annotated[tuple[Mode, ...], Meta(min_length=1)] = (Mode.INTERACTIVE,)
    needs: tuple[Instrument, ...] = ()
    """What must be on record for a session to count, beyond its transcript."""
    memory_days: Annotated[int, Meta(ge=0, le=36_500)] = 0
    memory_sessions: Annotated[int, Meta(ge=1, le=10**6)] = 1
    """With `memory_days`: the later history and eligible sessions that a memory file needs."""


class Borrowed(_Table):
    """A constant from someone else's data."""

    value: str
    source: str


class Prediction(_Table):
    id: str
    claim: str
    test: str
    given: str | None = None
    """Unless this holds, the prediction is not evaluable."""
    each_month: bool = False


class Rule(_Table):
    """Any one condition of a list is enough."""

    void: tuple[str, ...] = ()
    insufficient: tuple[str, ...] = ()
    refuted: tuple[str, ...] = ()
    revised: tuple[str, ...] = ()
    """The failures that the study foresaw. Any other is revised too, and flagged."""


class Caution(_Table):
    says: str
    when: str | None = None


class Published(_Table):
    verdict: Verdict | None = None
    note: str | None = None
    figures: dict[str, str] = field(default_factory=dict)


class Spec(_Table):
    name: str
    title: str
    measures: Annotated[tuple[str, ...], Meta(min_length=1)]
    citation: str | None = None
    population: Population = field(default_factory=Population)
    floors: dict[str, Count] = field(default_factory=dict)
    borrowed: dict[str, Borrowed] = field(default_factory=dict)
    predictions: tuple[Prediction, ...] = ()
    verdict: Rule = field(default_factory=Rule)
    cautions: tuple[Caution, ...] = ()
    published: Published | None = None

    @property
    def is_descriptive(self) -> bool:
        return not self.predictions


class Written(Struct):
    """A spec, and the TOML that it was read from."""

    spec: Spec
    text: str
    sha256: str
    """The hash of its values: comments, layout and encoding do not count."""
