"""Numbers, times and names as a reader wants them. Unknown is always `?`."""

import os
import re
from collections.abc import Sequence
from contextvars import ContextVar
from datetime import UTC, datetime

from gauged.core.costs import Cost, Estimate
from gauged.core.findings import Finding, Saving
from gauged.core.rates import Rate

UNKNOWN = "?"
OTHER_HOME: ContextVar[str | None] = ContextVar("home", default=None)
"""The folder that is written as `~`, where that is not the user's own."""
_OF_AN_AGENT = re.compile(r"(.*)/(agent-memory(?:-local)?/[^/]+/.+)")


def number(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.0f}"


def short(value: float | None) -> str:
    """1234 as 1.2k."""
    if value is None:
        return UNKNOWN
    for size, unit in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size * 0.9995:
            return f"{value / size:.{0 if abs(value) >= size * 99.95 else 1}f}{unit}"
    return f"{value:.0f}"


def size(size_bytes: int) -> str:
    for scale, unit in ((1e9, "GB"), (1e6, "MB"), (1e3, "kB")):
        if size_bytes >= scale:
            return f"{size_bytes / scale:.1f} {unit}"
    return f"{size_bytes} B"


def dollars(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    if value < 0:
        return f"-{dollars(-value)}" if value <= -0.005 else dollars(0)
    return "<$0.01" if 0 < value < 0.005 else f"${value:,.2f}"


def count(value: int | None, noun: str, plural: str | None = None) -> str:
    return f"{number(value)} {noun if value == 1 else plural or noun + 's'}"


def percent(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:.1%}" if 0 < abs(value) < 0.01 else f"{value:.0%}"


def fraction(rate: Rate | None) -> str:
    return f"{rate.hits:,} of {rate.out_of:,}" if rate and rate.out_of else UNKNOWN


def day(moment: datetime | None) -> str:
    return UNKNOWN if moment is None else f"{moment.astimezone().day} {moment.astimezone():%b %Y}"


def minute(moment: datetime | None) -> str:
    return UNKNOWN if moment is None else f"{moment.astimezone():%Y-%m-%d %H:%M}"


def duration(span_ms: int) -> str:
    minutes = round(span_ms / 60_000)
    if minutes < 60:
        return f"{minutes} min"
    return f"{minutes / 60:.2g} h" if minutes < 48 * 60 else f"{minutes / 1440:.0f} days"


def path(value: str | None) -> str:
    home = (OTHER_HOME.get() or os.path.expanduser("~")).rstrip("/")
    if value and home and f"{value}/".startswith(f"{home}/"):
        return "~" + value[len(home) :]
    return value or UNKNOWN


def last_part(value: str | None) -> str:
    return value.replace("\\", "/").rstrip("/").rpartition("/")[2] or value if value else UNKNOWN


def short_day(moment: datetime | None) -> str:
    """Without the year, unless that would mislead."""
    recent = moment and abs((datetime.now(UTC) - moment).days) < 300
    return day(moment)[:-5] if recent else day(moment)


def priced(amount: float | None, unpriced_tokens: float) -> str:
    """With a + if it leaves out a model that has no price."""
    return dollars(amount) + "+" * (amount is not None and unpriced_tokens > 0)


def cost(value: Cost) -> str:
    if value.dollars is None:
        return f"{short(value.total)} tokens" + " (no list price)" * bool(value.total)
    return f"{short(value.total)} tokens ({priced(value.dollars, value.unpriced)} at list prices)"


def listing(names: Sequence[str], most: int, between: str = ", ") -> str:
    return between.join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def evidence(found: Finding) -> str:
    """Its message, with the name of what it is about."""
    if found.subject and found.names:
        return found.message.replace(found.subject, f"`{found.names[0]}`", 1)
    return found.message


def saving(saved: Saving) -> str:
    amount = f"{short(saved.tokens)} tokens" if saved.dollars is None else dollars(saved.dollars)
    return f"{'at most' if saved.is_upper_bound else 'about'} {amount}"


def session_id(name: str) -> str:
    """Its start. Where an id begins with the time, eight characters cover a whole minute."""
    return name[: 13 if name[13:15] == "-7" else 8]


def session(name: str, title: str | None) -> str:
    return f"{session_id(name)} ({clipped(title, 50)})" if title else session_id(name)


def clipped(text: str | None, most_chars: int) -> str:
    return f"{text[: most_chars - 1]}…" if text and len(text) > most_chars else text or ""


def finding(found: Finding) -> str:
    names = f" ({listing([path(name) for name in found.names], 3)})" * bool(found.names)
    return f"{found.message.removesuffix('.')}{names}." + f" Run: {found.run}" * bool(found.run)


def estimates(used: Sequence[Estimate]) -> str:
    if not used:
        return ""
    errors = [estimate.median_error for estimate in used]
    span = " to ".join(dict.fromkeys(map(percent, (min(errors), max(errors)))))
    fitted = sum(estimate.method == "fitted" for estimate in used)
    if 0 < fitted < len(used):
        how = f"fitted to your own usage for {fitted} of {len(used)} models"
    else:
        how = (
            "fitted to your own usage"
            if fitted
            else "from default weights, for lack of usage to fit"
        )
    return f"Item tokens are estimates, {how}: median error {span}."


def mode(name: str) -> str:
    """Before a noun. "Unknown sessions" would say something else."""
    return "unknown-mode" if name == "unknown" else name


def channel(name: str) -> str:
    """How an item's words got to the agent."""
    return {"pull": "read", "push": "loaded", "user": "from you"}.get(name, name)


def share(rate: Rate) -> str:
    return f"{fraction(rate)} ({percent(rate.value)})" if rate.out_of else "0 of 0"


def memory_name(file: str, project: str | None = None) -> str:
    """A memory by its project and name. Its real folder is the project's whole path, mangled."""
    folder, found, name = file.rpartition("/memory/")
    if not (found and "/projects/" in folder):
        return agent_memory_name(file) or path(file)
    parts = last_part(folder).split("-")
    mangled = "…" * bool(parts[:-3]) + "-".join(parts[-3:])
    return f"{last_part(project) if project else mangled}/{name}"


def file_name(file: str) -> str:
    """An instruction file or a memory, with enough of its folder to tell it from the others."""
    if (named := memory_name(file)) != path(file):
        return named
    parts = named.split("/")
    hidden = [number for number, part in enumerate(parts[:-1]) if number and part.startswith(".")]
    return "/".join(parts[max(0, (hidden[-1] if hidden else len(parts) - 1) - 1) :])


def agent_memory_name(file: str) -> str | None:
    """By its store, after the folder that it lies in unless that is a config folder."""
    if not (found := _OF_AN_AGENT.fullmatch(file)):
        return None
    folder = found[1].removesuffix("/.claude")
    return (
        found[2] if folder == found[1] or path(folder) == "~" else f"{last_part(folder)}/{found[2]}"
    )


def signed(value: float | None) -> str:
    return UNKNOWN if value is None else f"{'+' * (value >= 0.5)}{short(value or 0)}"


def against(now: float | None, before: float | None) -> str:
    """The change, in brackets after a figure. Nothing where either side is unknown."""
    if now is None or before is None:
        return ""
    return f" ({signed(now - before)})" if round(now - before) else " (same)"
