"""What is left of an experiment and roughly what it will cost, for the user to agree to."""

import math
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gauged.core import words
from gauged.core.output import AlignedGrid, Block, spaced
from gauged.core.prices import Tariff, list_price, rates_of
from gauged.core.settings import Settings
from gauged.harnesses.claude_code.headless import READ, SEARCH, Request
from gauged.research.c34.records import JUDGED_ARMS, Arm, Question
from gauged.research.c34.rules import SCORED_FLOOR, VALID_FLOOR
from gauged.research.c34.run import prompts, stages
from gauged.research.c34.run.corpus import lines_about
from gauged.research.c34.run.plan import Trial
from gauged.research.c34.run.sessions import Logs
from gauged.research.c34.scoring import flat_texts, is_valid
from gauged.research.stats.proportions import fisher_power

_CHARS_PER_TOKEN = 3.5
_PREAMBLE_TOKENS = 300
_TOOL_TOKENS = 750
_DOCUMENTS_READ = 3
# For a model whose price leaves out that of output.
_OUTPUT_TO_INPUT_PRICE = 5
_BUDGET_TO_ESTIMATE = 2
# The accuracy of search and of the index in C29, which C34 was sized to tell apart.
_SEARCH, _INDEX = 74 / 102, 48 / 102
_SURE_QUESTIONS = 400
_LONG_INDEX_TOKENS = 150_000


# A session's turns and output tokens, by its tools: the means of the published runs, rounded.
_EFFORTS = {SEARCH: (6.0, 1000), READ: (3.3, 1300), (): (1.0, 400)}


class Step(NamedTuple):
    name: str
    model: str
    sessions: int
    tokens: float
    dollars: float | None
    """None for a model with no list price."""


class Estimate(NamedTuple):
    questions: int
    steps: list[Step]
    """The steps that still have sessions to run."""
    spent: float
    index_tokens: float

    @property
    def dollars(self) -> float | None:
        priced = [step.dollars for step in self.steps if step.dollars is not None]
        return sum(priced) if len(priced) == len(self.steps) else None

    @property
    def default_budget(self) -> float | None:
        return self.dollars and math.ceil(self.spent + _BUDGET_TO_ESTIMATE * self.dollars)


def estimate(trial: Trial, settings: Settings) -> Estimate:
    plan, texts, logs = trial.plan, trial.texts, Logs(trial.folder)
    stages.require_questions(trial, logs)
    unasked, undigested = stages.needing_questions(trial, logs), stages.needing_digests(trial, logs)
    # What has yet to be written is stood in for by text of its likely length.
    line = "x" * prompts.DIGEST_CHARS
    questions = [q for q in stages.questions_so_far(trial, logs) if q.set == "confirmatory"]
    questions += [Question("", "confirmatory", line, path, line) for path in unasked]
    index = stages.index_so_far(trial, logs)
    index.files = [replace(file, digest=file.digest or line) for file in index.files]
    told, settled = prompts.Prompts(plan.model, index, texts), logs.settled()
    sizes = [min(len(text), prompts.ORACLE_CHARS) for text in texts.values()]
    read_tokens = _DOCUMENTS_READ * statistics.fmean(sizes) / _CHARS_PER_TOKEN
    writer = plan.writer_model
    work = {
        "write questions": [prompts.question_request(writer, texts[path]) for path in unasked],
        "write digests": [prompts.digest_request(writer, path, texts[path]) for path in undigested],
    }
    for arm in plan.all_arms:
        to_ask = (each for each in questions if (each.id, arm) not in settled)
        work[f"{arm} {arm.label}"] = [told.request(arm, each) for each in to_ask]
    steps = [_step(name, todo, read_tokens, settings) for name, todo in work.items() if todo]
    index_chars = len(prompts.index_text(index)) if plan.index or plan.writes_digests else 0
    return Estimate(len(questions), steps, logs.spent(), index_chars / _CHARS_PER_TOKEN)


def _step(name: str, requests: Sequence[Request], read_tokens: float, settings: Settings) -> Step:
    sessions, first = len(requests), requests[0]
    turns, output_tokens = _EFFORTS[first.tools]
    chars = sum(len(request.system) + len(request.prompt) for request in requests)
    overhead = _PREAMBLE_TOKENS + _TOOL_TOKENS * len(first.tools)
    sent = chars / _CHARS_PER_TOKEN + sessions * overhead
    read = sessions * read_tokens if first.tools else 0
    sent_again = (turns - 1) * (sent + read / 2)
    output = sessions * output_tokens
    dollars = None
    if price := rates_of(Tariff(first.model), settings.prices, list_price):
        writing = output * (price.output or price.input * _OUTPUT_TO_INPUT_PRICE)
        reading = (sent + read) * price.cache_write + sent_again * price.cache_read
        dollars = (reading + writing) / 1e6
    return Step(name, first.model, sessions, sent + read + sent_again + output, dollars)


def blocks(trial: Trial, left: Estimate, budget: float | None) -> list[Block]:
    rows = [["Step", "Model", "Sessions", "Tokens", "Cost"]]
    for step in left.steps:
        figures = [f"{step.sessions:,}", words.short(step.tokens), words.dollars(step.dollars)]
        rows.append([step.name, step.model, *figures])
    sessions = sum(step.sessions for step in left.steps)
    tokens = sum(step.tokens for step in left.steps)
    rows.append(["in all", "", f"{sessions:,}", words.short(tokens), words.dollars(left.dollars)])
    return spaced(_design(trial, left), [AlignedGrid(rows, [0, 1])], _spending(left, budget))


def _design(trial: Trial, left: Estimate) -> Iterator[str]:
    plan, texts = trial.plan, trial.texts
    asked = words.count(left.questions, "question")
    yield (
        f"{'A new' if trial.is_new else 'Going on with the'} experiment in "
        f"{words.path(str(trial.folder))}: {words.count(len(texts), 'document')} and {asked} "
        f"({'your own' if plan.questions else 'model-written'})."
    )
    if trial.left_out:
        reasons = ", ".join(f"{why} ({count})" for why, count in sorted(trial.left_out.items()))
        yield f"Left out: {reasons}."
    if trial.corpus_changed:
        yield "The documents have changed since it began. It keeps to its snapshot."
    for name, index in (("index", plan.index), ("other index", plan.compare_index)):
        if index:
            named = sum(bool(lines_about(path, index)) for path in texts)
            yield f"Your {name} names {named:,} of the documents."
    if invalid := [each.id for each in plan.questions or () if not is_valid(each, texts)]:
        yield f"Not valid, as the answer is not in the document: {words.listing(invalid, 5)}."
    if left.index_tokens > _LONG_INDEX_TOKENS:
        yield (
            f"At about {words.short(left.index_tokens)} tokens, the index may not fit the "
            "model's context. If it does not, the arms that use it give no answers."
        )
    if Arm.FLAT in plan.arms:
        yield f"The flat arm has room for {len(flat_texts(texts)):,} of the documents."
    valid = len(plan.questions) - len(invalid) if plan.questions else left.questions
    too_few = valid < VALID_FLOOR or left.questions < SCORED_FLOOR
    if too_few or not set(JUDGED_ARMS) <= set(plan.arms):
        yield (
            f"Expect estimates and no verdict: that takes {VALID_FLOOR} valid questions, with "
            f"{SCORED_FLOOR} answered by each of search, index and oracle."
        )
    if left.questions < _SURE_QUESTIONS:
        power = fisher_power(left.questions, _SEARCH, _INDEX)
        yield (
            f"With {asked}, Fisher's test has a chance of {power:.0%} of finding the gap first "
            f"published ({_SEARCH:.0%} against {_INDEX:.0%} correct)."
        )


def _spending(left: Estimate, budget: float | None) -> Iterator[str]:
    yield "The cost is a rough estimate at list prices. On a subscription it draws on your limits."
    if budget is not None:
        spent = f", of which {words.dollars(left.spent)} is spent" if left.spent else ""
        yield f"It stops at a budget of {words.dollars(budget)}{spent}."
    yield (
        "The documents go to the model through Claude Code's login. Its settings files are not "
        "loaded: if one sets your login or a gateway, add --claude-settings FILE."
    )
