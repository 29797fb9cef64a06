"""State that grows with a session, yet can be stored and picked up again in little time.

`freeze` gives an object as a head and pages. A page does not change once it is made, so only new
ones need to be stored, and `thaw` unpacks none until it is needed.
"""

import bisect
import itertools
import pickle
from array import array
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, SupportsIndex, TypeVar

from xxhash import xxh32_intdigest

Key = TypeVar("Key")
Value = TypeVar("Value")

KEPT_AT_HAND, PAGE_ENTRIES = 32, 192
_PAGE_BITS = 24


class Shelf(dict[Key, Value]):
    """A dict whose older entries go into pages when it is pickled.

    So it keeps no order, and must be the only holder of any value that can change.
    """

    __slots__ = ()

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _paged(self, [], b"", int(protocol))


class _Restored(Shelf[Key, Value]):
    __slots__ = ("_index", "_pages")

    def __init__(self, entries: list[tuple[Key, Value]], index: bytes, *pages: bytes) -> None:
        super().__init__(entries)
        self._pages = list(pages)
        """Empty once unpacked."""
        self._index = memoryview(index).cast("q")
        """Sorted. For each key in a page, its hash and the page's number."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return _paged(self, self._pages, self._index.obj, int(protocol))  # type: ignore[arg-type]

    def __contains__(self, key: object) -> bool:
        if not super().__contains__(key):
            wanted, index = _hash(key), self._index
            at = bisect.bisect_left(index, wanted)
            while at < len(index) and index[at] - wanted < 1 << _PAGE_BITS:
                self._unpack(index[at] - wanted)
                at += 1
        return super().__contains__(key)

    def __missing__(self, key: Key) -> Value:
        if key in self:
            return self[key]
        raise KeyError(key)

    def __setitem__(self, key: Key, value: Value) -> None:
        self.__contains__(key)
        super().__setitem__(key, value)

    def __delitem__(self, key: Key) -> None:
        self.pop(key)

    def get(self, key: Key, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def setdefault(self, key: Key, default: Any = None) -> Any:
        self.__contains__(key)
        return super().setdefault(key, default)

    def pop(self, key: Key, *default: Any) -> Any:
        self.__contains__(key)
        return super().pop(key, *default)

    def __iter__(self) -> Iterator[Key]:
        return iter([key for key, _ in self.items()])

    def __len__(self) -> int:
        return len(self.items())

    def values(self) -> Any:
        return [value for _, value in self.items()]

    def items(self) -> Any:
        for number in range(len(self._pages)):
            self._unpack(number)
        return super().items()

    def _unpack(self, number: int) -> None:
        """Its entries go in front, since they are the older ones."""
        if page := self._pages[number]:
            self._pages[number], newer = b"", list(super().items())
            is_small = len(newer) < 4 * PAGE_ENTRIES
            if is_small:
                super().clear()
            super().update([*pickle.loads(page), *(newer if is_small else ())])


def _paged(
    shelf: dict[Any, Any], pages: list[bytes], index: bytes, protocol: int
) -> tuple[Any, ...]:
    entries, pages = list(dict.items(shelf)), list(pages)
    if len(entries) >= KEPT_AT_HAND + PAGE_ENTRIES:
        mask = (1 << _PAGE_BITS) - 1
        places = memoryview(index).cast("q").tolist()
        if not all(pages):
            places = [place for place in places if pages[place & mask]]
        free = itertools.chain(
            [number for number, page in enumerate(pages) if not page], itertools.count(len(pages))
        )
        paged = (len(entries) - KEPT_AT_HAND) // PAGE_ENTRIES * PAGE_ENTRIES
        for start, number in zip(range(0, paged, PAGE_ENTRIES), free, strict=False):
            some = entries[start : start + PAGE_ENTRIES]
            pages[number : number + 1] = [pickle.dumps(some, pickle.HIGHEST_PROTOCOL)]
            places += [_hash(key) + number for key, _ in some]
        entries, index = entries[paged:], array("q", sorted(places)).tobytes()
    if not pages:
        return Shelf, (entries,)
    return _Restored, (entries, *_apart([index, *pages], protocol))


def _hash(key: object) -> int:
    """The same in every process, for strings, numbers and tuples of them."""
    return xxh32_intdigest(ascii(key).encode()) << _PAGE_BITS


def _apart(pages: Sequence[bytes], protocol: int) -> Sequence[object]:
    return [pickle.PickleBuffer(page) if page and protocol >= 5 else page for page in pages]


class Frozen(NamedTuple):
    """An object, pickled. Inside another that is frozen, its parts stay pages."""

    parts: Sequence[bytes]
    """The head, then the pages."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        return Frozen, (_apart(self.parts, int(protocol)),)


def freeze(state: object) -> Frozen:
    pages: list[pickle.PickleBuffer] = []
    head = pickle.dumps(state, 5, buffer_callback=pages.append)
    return Frozen([head, *(page.raw().obj for page in pages)])  # type: ignore[list-item]


def thaw(frozen: Frozen) -> Any:
    head, *pages = frozen.parts
    return pickle.loads(head, buffers=pages)
