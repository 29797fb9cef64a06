"""What a document experiment is about to do and to cost, for the user to agree to."""

from collections.abc import Iterator

from gauged.core import words
from gauged.core.output import AlignedGrid, Block, spaced
from gauged.research.c34.checks import VALID_FLOOR
from gauged.research.c34.records import JUDGED_ARMS, Arm
from gauged.research.c34.rules import SCORED_FLOOR
from gauged.research.c34.run.corpus import lines_about
from gauged.research.c34.run.cost import Outlook
from gauged.research.c34.run.plan import Trial
from gauged.research.c34.scoring import flat_texts, is_valid
from gauged.research.stats.power import fisher_power

# The accuracy of search and of the index in C29, which C34 was sized to tell apart.
_SEARCH, _INDEX = 74 / 102, 48 / 102
_SURE_QUESTIONS = 400
_LONG_INDEX_TOKENS = 150_000


def blocks(trial: Trial, outlook: Outlook, budget: float | None) -> list[Block]:
    rows = [["Step", "Model", "Sessions", "Tokens", "Cost"]]
    for step in outlook.steps:
        figures = [f"{step.sessions:,}", words.short(step.tokens), words.dollars(step.dollars)]
        rows.append([step.name, step.model, *figures])
    sessions = sum(step.sessions for step in outlook.steps)
    tokens = sum(step.tokens for step in outlook.steps)
    rows.append(
        ["in all", "", f"{sessions:,}", words.short(tokens), words.dollars(outlook.dollars)]
    )
    return spaced(_design(trial, outlook), [AlignedGrid(rows, [0, 1])], _terms(outlook, budget))


def _design(trial: Trial, outlook: Outlook) -> Iterator[str]:
    plan, texts = trial.plan, trial.texts
    asked = words.count(outlook.questions, "question")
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
    invalid = [each.id for each in plan.questions or () if not is_valid(each, texts)]
    if invalid:
        yield f"Not valid, as the answer is not in the document: {words.listing(invalid, 5)}."
    if outlook.index_tokens > _LONG_INDEX_TOKENS:
        yield (
            f"At about {words.short(outlook.index_tokens)} tokens, the index may not fit the "
            "model's context. If it does not, the arms that use it give no answers."
        )
    if Arm.FLAT in plan.arms:
        yield f"The flat arm has room for {len(flat_texts(texts)):,} of the documents."
    valid = len(plan.questions) - len(invalid) if plan.questions else outlook.questions
    too_few = valid < VALID_FLOOR or outlook.questions < SCORED_FLOOR
    if too_few or not set(JUDGED_ARMS) <= set(plan.arms):
        yield (
            f"Expect estimates and no verdict: that takes {VALID_FLOOR} valid questions, with "
            f"{SCORED_FLOOR} answered by each of search, index and oracle."
        )
    if outlook.questions < _SURE_QUESTIONS:
        power = fisher_power(outlook.questions, _SEARCH, _INDEX)
        yield (
            f"With {asked}, Fisher's test has a chance of {power:.0%} of finding the gap first "
            f"published ({_SEARCH:.0%} against {_INDEX:.0%} correct)."
        )


def _terms(outlook: Outlook, budget: float | None) -> Iterator[str]:
    yield "The cost is a rough estimate at list prices. On a subscription it draws on your limits."
    if budget is not None:
        spent = f", of which {words.dollars(outlook.spent)} is spent" if outlook.spent else ""
        yield f"It stops at a budget of {words.dollars(budget)}{spent}."
    yield (
        "The documents go to the model through Claude Code's login. Its settings files are not "
        "loaded: if one sets your login or a gateway, add --claude-settings FILE."
    )
