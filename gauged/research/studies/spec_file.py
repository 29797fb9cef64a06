"""Reading a spec from TOML, and refusing one that cannot be judged."""

import functools
import hashlib
import json
import keyword
import re
import tomllib
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

import msgspec

from gauged.core.errors import GaugedError
from gauged.core.settings import toml_fault
from gauged.research.studies import conditions
from gauged.research.studies.conditions import ConditionError
from gauged.research.studies.measures import FLOORS, MEASURES
from gauged.research.studies.spec import Borrowed, Spec, Written

RECORDED_STUDIES = ("c29", "c34")
"""These judge recorded runs, not a history, and have no spec."""
_NAME = re.compile(r"[a-z][a-z0-9_-]{0,31}")
_IDENTIFIER = re.compile(r"[A-Za-z]\w{0,31}", re.ASCII)
_MAX_BYTES = 1 << 18


class _BadKeyError(ValueError):
    def __init__(self, key: str, cause: object) -> None:
        super().__init__(f"`{key}`: {cause}")


@functools.cache
def shipped() -> dict[str, Written]:
    files = (resources.files("gauged.config") / "studies").iterdir()
    found = [_parse(file.read_bytes(), file.name) for file in files if file.name.endswith(".toml")]
    return {one.spec.name: one for one in sorted(found, key=lambda one: one.spec.name)}


def load(path: Path) -> Written:
    try:
        with path.open("rb") as file:
            return _parse(file.read(_MAX_BYTES + 1), str(path))
    except OSError as error:
        raise GaugedError(f"Cannot read the spec {path}: {error.strerror}.") from error


def measures_of(spec: Spec) -> list[str]:
    """All that a run works out: what is listed, then what a condition needs, with companions."""
    needed = [name for _, text in _conditions(spec) for name in conditions.names_in(text)]
    names = dict.fromkeys(["sessions", *spec.floors, *spec.measures, *needed])
    return [
        shown
        for name in dict.fromkeys(MEASURES[n].deconfounds or n for n in names if n in MEASURES)
        for shown, measure in MEASURES.items()
        if name in (shown, measure.deconfounds)
    ]


def _parse(data: bytes, source: str) -> Written:
    try:
        if len(data) > _MAX_BYTES:
            raise ValueError("it is too large to be a spec")
        text = data.decode(json.detect_encoding(data)).replace("\r\n", "\n")
        table = tomllib.loads(text)
        _check_floors(table.get("floors"))
        _check_borrowed(table.get("borrowed"))
        spec = msgspec.convert(table, Spec)
        spec.name = spec.name.lower()
        _check(spec)
    except (ValueError, RecursionError) as error:
        cause = toml_fault(error)
    else:
        said = msgspec.json.encode(table, order="sorted")
        return Written(spec, text, hashlib.sha256(said).hexdigest())
    raise GaugedError(f"The spec {source} cannot be used: {cause}.")


def _check_floors(floors: object) -> None:
    """Checked ahead of msgspec, whose message would not name the floor."""
    for name, least in floors.items() if isinstance(floors, dict) else ():
        if name not in FLOORS:
            raise _BadKeyError(f"floors.{name}", f"a floor is one of {', '.join(FLOORS)}")
        if type(least) is not int or least < 0:
            raise _BadKeyError(f"floors.{name}", "it must be a whole number, 0 or more")


def _check_borrowed(borrowed: object) -> None:
    for name, constant in borrowed.items() if isinstance(borrowed, dict) else ():
        try:
            msgspec.convert(constant, Borrowed)
        except msgspec.ValidationError as error:
            raise _BadKeyError(f"borrowed.{name}", error) from None


def _check(spec: Spec) -> None:
    if not _NAME.fullmatch(spec.name):
        raise _BadKeyError("name", "use a letter, then up to 31 letters, digits, - or _")
    if spec.name in RECORDED_STUDIES:
        raise _BadKeyError("name", f"{spec.name} is taken")
    published = spec.published.figures if spec.published else ()
    for key, names in (("measures", spec.measures), ("published.figures", published)):
        if unknown := [name for name in names if name not in MEASURES]:
            cause = f"{unknown[0]!r} is not a measure. To list them, run `gauged study measures`"
            raise _BadKeyError(key, cause)
    taken = set(MEASURES)
    coined = [(f"borrowed.{name}", name) for name in spec.borrowed]
    coined += [(f"predictions[{n}].id", one.id) for n, one in enumerate(spec.predictions)]
    for key, name in coined:
        if name in taken or keyword.iskeyword(name) or not _IDENTIFIER.fullmatch(name):
            raise _BadKeyError(key, f"{name!r} must be a word such as P1, and not one in use")
        taken.add(name)
    if spec.is_descriptive and any(msgspec.structs.astuple(spec.verdict)):
        raise _BadKeyError("verdict", "a verdict needs at least one [[predictions]] table")
    _check_conditions(spec)


def _check_conditions(spec: Spec) -> None:
    numbers = dict.fromkeys([*MEASURES, *spec.borrowed])
    truths = dict.fromkeys(prediction.id for prediction in spec.predictions)
    key = ""
    try:
        for name, borrowed in spec.borrowed.items():
            key = f"borrowed.{name}.value"
            conditions.constant(borrowed.value)
        for key, text in _conditions(spec):
            conditions.holds(text, numbers, {} if key.startswith("predictions") else truths)
    except ConditionError as error:
        raise _BadKeyError(key, error) from None


def _conditions(spec: Spec) -> Iterator[tuple[str, str]]:
    """Every condition in the spec, after the key that holds it."""
    for number, prediction in enumerate(spec.predictions):
        yield f"predictions[{number}].test", prediction.test
        if prediction.given is not None:
            yield f"predictions[{number}].given", prediction.given
    for verdict, texts in msgspec.structs.asdict(spec.verdict).items():
        yield from ((f"verdict.{verdict}[{number}]", text) for number, text in enumerate(texts))
    for number, caution in enumerate(spec.cautions):
        if caution.when is not None:
            yield f"cautions[{number}].when", caution.when
