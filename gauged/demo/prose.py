"""Made-up text with the length and texture of technical notes."""

import random

_VERBS = "check rebuild drain rotate pin retry migrate cache split flush validate restart".split()  # noqa: SIM905
_NOUNS = """queue schema token worker ledger bucket invoice route fixture replica session
    bundle cursor webhook manifest lockfile""".split()  # noqa: SIM905
_KINDS = "staging nightly stale shared signed legacy pending regional public local".split()  # noqa: SIM905
_LINKS = ("before you", "and then", "whenever you", "unless you", "but never", "after you")


def sentence(rng: random.Random) -> str:
    """Each clause has a number, so that no two sentences share eight words by chance."""
    first, second = (
        f"{rng.choice(_VERBS)} the {rng.choice(_KINDS)} {rng.choice(_NOUNS)} v{rng.randrange(9000)}"
        for _ in range(2)
    )
    return f"{first.capitalize()} {rng.choice(_LINKS)} {second}."


def paragraph(rng: random.Random, sentences: int, between: str = " ") -> str:
    return between.join(sentence(rng) for _ in range(sentences))


def names(rng: random.Random, count: int) -> list[str]:
    return rng.sample([f"{verb}-{noun}" for verb in _VERBS for noun in _NOUNS], count)
