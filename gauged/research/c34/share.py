"""What the journal keeps of a C34 result: counts, versions and hashes, so that it can be shared."""

import re

import msgspec
from msgspec import Struct

import gauged
from gauged.core.rates import Rate
from gauged.evidence.journal import Journal
from gauged.evidence.ledger import Ledger
from gauged.research.c34.records import Arm, Author, sha256
from gauged.research.c34.result import ArmResult, Result
from gauged.research.structs import copied
from gauged.research.studies.spec import Verdict

# A provider's id can hold an account number, and other people's records can hold anything.
_MODEL = re.compile(r"claude(-\d+)*-(haiku|sonnet|opus|fable|mythos)(-\d+)*")
_VERSION = re.compile(r"\d+\.\d+\.\d+")


class SharedArm(Struct):
    errors: int
    accuracy: Rate
    localization: Rate | None
    wrong_stop: Rate | None
    tokens_total: int | None
    tokens_marginal: int | None


class Shared(Struct):
    """A stored format."""

    study: str
    gauged_version: str
    analyser: int
    verdict: Verdict | None
    predictions: dict[str, bool | None]
    checks: dict[str, bool | None]
    documents: int
    questions: int
    models: list[str]
    claude_versions: list[str]
    arms: dict[Arm, SharedArm]
    authoring_tokens: int | None
    evidence_sha256: str
    """The hash of the result's manifest."""
    questions_by: Author | None = None


_RESULTS = Journal("c34-result", Shared)


def record(ledger: Ledger, at_ms: int, result: Result) -> None:
    shared = copied(
        Shared,
        result,
        gauged_version=gauged.__version__,
        checks={check.name: check.passed for check in result.checks},
        models=_only(_MODEL, result.models),
        claude_versions=_only(_VERSION, result.claude_versions),
        arms={arm: _counts(figures) for arm, figures in result.arms.items()},
        evidence_sha256=sha256(msgspec.json.encode(result.manifest)),
    )
    _RESULTS.add(ledger, at_ms, shared)


def latest(ledger: Ledger) -> Shared | None:
    entries = _RESULTS.entries(ledger)
    return entries[-1].body if entries else None


def _only(pattern: re.Pattern[str], names: list[str]) -> list[str]:
    return [found[0] if (found := pattern.search(name)) else "other" for name in names]


def _counts(arm: ArmResult) -> SharedArm:
    found = arm.finding
    located, stopped = (found.localization, found.wrong_stop) if found else (None, None)
    return copied(SharedArm, arm, localization=located, wrong_stop=stopped)
