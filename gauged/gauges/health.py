"""Whether gauged is seeing and keeping everything, and what to run if it is not."""

from gauged.gauges.finding import Finding
from gauged.harness import layout, settings_file
from gauged.ingest.sync import Synced


def has_hooks(synced: Synced) -> bool:
    return any(settings_file.has_hooks(layout.settings_of(root)) for root in synced.roots)


def findings(synced: Synced, now_ms: int) -> list[Finding]:
    if has_hooks(synced):
        return []
    return [Finding("no_hooks", "The hooks are not installed.", "gauged install")]
