"""The token estimate against the API's own usage, one transcript held out at a time.

python -m benchmarks.tokens CONFIG_FOLDER
"""

import statistics
import sys
from collections import defaultdict
from pathlib import Path

from gauged.core import tokens
from gauged.core.requests import Requests
from gauged.core.steps import Reply
from gauged.harnesses.claude_code import layout
from gauged.harnesses.claude_code.transcript import ClaudeReader
from gauged.harnesses.protocol import Role
from gauged.index.build.samples import Samples

Found = list[tuple[str, tokens.Sample]]


def samples_of(number: int, path: Path, agent: str, collector: Samples) -> Found:
    requests = Requests()
    for step in ClaudeReader(path.stem).steps(0, agent, [path.read_bytes()]):
        if collector.has_room:
            request = requests.feed(step, own=True)[0] if isinstance(step, Reply) else None
            collector.feed(step, request)
    return list(collector.found(number))


def errors(root: Path) -> dict[str, list[float]]:
    """Fits see only the samples that gauged keeps. They are tested on every sample."""
    tree = layout.tree_of(root)
    kept: Found = []
    every: Found = []
    for number, path in enumerate(sorted(Path(tree).rglob("*.jsonl"))):
        if (file := layout.classify(tree, str(path))).role is Role.TRANSCRIPT:
            kept += samples_of(number, path, file.agent or "", Samples())
            every += samples_of(number, path, file.agent or "", Samples(limit=sys.maxsize))
    fits: dict[tuple[str, int], tokens.Fit] = {}
    found = defaultdict(list)
    for model, sample in every:
        if (model, sample.session) not in fits:
            others = [s for m, s in kept if m == model and s.session != sample.session]
            fits[model, sample.session] = tokens.fit(others, model)
        estimates = {
            "gauged": fits[model, sample.session].tokens(sample.pieces),
            "default weights": tokens.fit([], model).tokens(sample.pieces),
            "characters / 4": sample.chars / 4,
        }
        for method, estimate in estimates.items():
            found[method].append(abs(estimate / sample.tokens - 1))
    return found


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    found = errors(Path(sys.argv[1]))
    if not found:
        sys.exit(f"No usable pairs of requests under {sys.argv[1]}/projects.")
    print("| Estimate | Median error | 90th percentile | Samples |\n|---|---|---|---|")
    for method, values in found.items():
        p90 = statistics.quantiles(values, n=10)[-1]
        print(f"| {method} | {statistics.median(values):.1%} | {p90:.0%} | {len(values)} |")


if __name__ == "__main__":
    main()
