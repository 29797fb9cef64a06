"""Files, such as plans, that belong to whichever sessions name them in their transcripts."""

from collections.abc import Callable, Iterable, Iterator

from gauged.evidence.catalog import File
from gauged.evidence.stores import Stores
from gauged.evidence.trees import Trees
from gauged.harnesses.protocol import Role


def claimed_by(stores: Stores, claimants: Iterable[File], among: Iterable[File]) -> list[File]:
    """Those of `among` that the transcripts in `claimants` name. All are archived."""
    return claimed(
        stores.trees, lambda file: stores.archive.content(file).chunks(), claimants, among
    )


def claimed(
    trees: Trees,
    chunks: Callable[[File], Iterator[bytes]],
    claimants: Iterable[File],
    among: Iterable[File],
) -> list[File]:
    claimable = [file for file in among if trees.role(file) is Role.CLAIMED]
    names = set()
    for file in claimants if claimable else ():
        if trees.role(file) is Role.TRANSCRIPT:
            names |= trees.harness_in(file.tree).claims_in(chunks(file))
    return [one for one in claimable if trees.harness_in(one.tree).claim_for(one.path) in names]
