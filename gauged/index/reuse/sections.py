"""Which sections of an instruction file had their words in what a session wrote."""

from collections.abc import Iterator

from gauged.parsing import fingerprint, outline


class SectionWords:
    def __init__(self, text: str) -> None:
        self._sections, self._passages = outline.sections(text), fingerprint.Passages()
        for number, section in enumerate(self._sections):
            self._passages.add(number, section.text)

    def echoed_in(self, words: fingerprint.Words) -> Iterator[str]:
        """Their names."""
        numbers = {number for hit in self._passages.find(words) for number in hit.texts}
        return (self._sections[number].name for number in sorted(numbers))
