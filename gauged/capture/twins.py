"""Sources that are archived already, as another machine's files or those of an earlier home."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Sequence

from gauged.core import machines
from gauged.core.text import clean
from gauged.evidence.content import Content
from gauged.evidence.copying import Source
from gauged.evidence.masks import Masks
from gauged.evidence.places import Places
from gauged.evidence.scan import settled_signature
from gauged.evidence.stores import Stores
from gauged.harnesses.protocol import Role
from gauged.index import tracking


def without_twins(stores: Stores, sources: Sequence[Source]) -> list[Source]:
    """A twin is noted in the catalog, and is archived under its own path once it changes."""
    archive, places = stores.archive, Places(stores) if sources else None
    if not (places and places.has_any):
        return list(sources)
    new = [one for one in sources if not archive.catalog.latest(one.path)]
    by_name = defaultdict(list)
    for file in {file.path: file for file in places.files_elsewhere()}.values() if new else ():
        by_name[os.path.basename(file.path)].append(file)
    masks, twins = Masks.of(stores.ledger), {}
    for source in new:
        for file in by_name[os.path.basename(source.path)]:
            is_alike = places.identity(*source[:2]) == places.identity(file.tree, file.path)
            if not (is_alike or places.target(file, None)[1] == source.path):
                continue
            with contextlib.suppress(OSError):
                status = os.stat(source.path)
                there = Content.on_disk(source.path, status.st_size, masks)
                # A session can go on there after it was restored here.
                is_behind = 0 < there.size < file.size and machines.is_imported(file.path)
                is_behind = is_behind and stores.trees.role(file) is Role.TRANSCRIPT
                fits = is_behind or there.size == file.size
                if is_same := fits and archive.content(file).agrees_with(there):
                    twins[source.path] = settled_signature(status), file
                if (is_same and file.size) or not machines.is_imported(file.path):
                    link_if_memory(stores, file.tree, file.path, source.tree, source.path)
    if twins:
        with archive.writing():
            for path, (signature, file) in twins.items():
                if archive.catalog.file(file.id) and not archive.catalog.latest(path):
                    archive.catalog.saw_twin(path, signature, file)
    return [source for source in sources if source.path not in twins]


def link_if_memory(stores: Stores, tree: str, copy: str, own_tree: str, own: str) -> None:
    """A memory and its copy are one. So are their folders, if it is the index or the home moved."""
    if stores.trees.classify(own_tree, own).role is not Role.MEMORY:
        return
    subjects = tracking.tracking_of(stores).subjects(own_tree, stores.trees.harness_in(own_tree))
    subject = subjects._replace(aliases=()).of(own)
    is_index = os.path.basename(own) == subjects.rules.index_name
    if subject and subject.folder and (is_index or not machines.is_imported(tree)):
        copy, own = copy.removesuffix(own.removeprefix(subject.folder)), subject.folder
    tracking.remember_copy(stores.ledger, clean(copy), clean(own))
