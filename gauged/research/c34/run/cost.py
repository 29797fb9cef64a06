"""What is left of a document experiment, and roughly what it will cost."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gauged.core.prices import Tariff, list_price, rates_of
from gauged.core.settings import Settings
from gauged.harnesses.claude_code.headless import Request
from gauged.research.c34.records import Arm, Question
from gauged.research.c34.run import design, prompts
from gauged.research.c34.run.log import Logs
from gauged.research.c34.run.plan import Trial

_CHARS_PER_TOKEN = 3.5
_PREAMBLE_TOKENS = 300
_TOOL_TOKENS = 750
_DOCUMENTS_READ = 3
# The price list has no output prices.
_OUTPUT_TO_INPUT_PRICE = 5
_BUDGET_TO_ESTIMATE = 2


class _Effort(NamedTuple):
    turns: float
    output_tokens: int


# The means of the published runs, rounded.
_SEARCHING, _FOLLOWING, _REPLYING = _Effort(6, 1000), _Effort(3.3, 1300), _Effort(1, 400)
_EFFORTS = {
    Arm.SEARCH: _SEARCHING,
    Arm.INDEX: _FOLLOWING,
    Arm.BOTH: _SEARCHING,
    Arm.REWORDED: _FOLLOWING,
}


class Step(NamedTuple):
    name: str
    model: str
    sessions: int
    tokens: float
    dollars: float | None
    """None for a model with no list price."""


class Outlook(NamedTuple):
    questions: int
    steps: list[Step]
    """Those with sessions left."""
    spent: float
    index_tokens: float

    @property
    def dollars(self) -> float | None:
        priced = [step.dollars for step in self.steps if step.dollars is not None]
        return sum(priced) if len(priced) == len(self.steps) else None

    @property
    def default_budget(self) -> float | None:
        return self.dollars and math.ceil(self.spent + _BUDGET_TO_ESTIMATE * self.dollars)


def outlook(trial: Trial, settings: Settings) -> Outlook:
    plan, texts, logs = trial.plan, trial.texts, Logs(trial.folder)
    design.require_questions(trial, logs)
    unasked, undigested = design.needing_questions(trial, logs), design.needing_digests(trial, logs)
    # What has yet to be written is stood in for by text of its likely length.
    line = "x" * prompts.DIGEST_CHARS
    questions = [
        each for each in design.questions_so_far(trial, logs) if each.set == "confirmatory"
    ]
    questions += [Question("", "confirmatory", line, path, line) for path in unasked]
    index = design.index_so_far(trial, logs)
    index.files = [replace(file, digest=file.digest or line) for file in index.files]
    told, settled = prompts.Prompts(plan.model, index, texts), logs.settled()
    sizes = [min(len(text), prompts.ORACLE_CHARS) for text in texts.values()]
    read_tokens = _DOCUMENTS_READ * statistics.fmean(sizes) / _CHARS_PER_TOKEN

    def step(name: str, requests: Sequence[Request], effort: _Effort = _REPLYING) -> list[Step]:
        return [_step(name, requests, effort, read_tokens, settings)] if requests else []

    writer = plan.writer_model
    steps = step("write questions", [prompts.question_request(writer, texts[p]) for p in unasked])
    steps += step(
        "write digests", [prompts.digest_request(writer, p, texts[p]) for p in undigested]
    )
    for arm in plan.all_arms:
        left = [told.request(arm, each) for each in questions if (each.id, arm) not in settled]
        steps += step(f"{arm} {arm.label}", left, _EFFORTS.get(arm, _REPLYING))
    index_chars = len(prompts.index_text(index)) if plan.index or plan.writes_digests else 0
    return Outlook(len(questions), steps, logs.spent(), index_chars / _CHARS_PER_TOKEN)


def _step(
    name: str, requests: Sequence[Request], effort: _Effort, read_tokens: float, settings: Settings
) -> Step:
    sessions, first = len(requests), requests[0]
    chars = sum(len(request.system) + len(request.prompt) for request in requests)
    sent = chars / _CHARS_PER_TOKEN + sessions * (
        _PREAMBLE_TOKENS + _TOOL_TOKENS * len(first.tools)
    )
    read = sessions * read_tokens if first.tools else 0
    sent_again = (effort.turns - 1) * (sent + read / 2)
    output = sessions * effort.output_tokens
    dollars = None
    if price := rates_of(Tariff(first.model), settings.prices, list_price):
        writing = output * (price.output or price.input * _OUTPUT_TO_INPUT_PRICE)
        dollars = (
            (sent + read) * price.cache_write + sent_again * price.cache_read + writing
        ) / 1e6
    return Step(name, first.model, sessions, sent + read + sent_again + output, dollars)
