"""The report as one screen of text."""

from gauged.core.output import Alert
from gauged.report import outline
from gauged.report.model import Report
from gauged.report.terminal import Page

_LABEL = 14


def render(report: Report, page: Page) -> str:
    lines = [*map(page.bold, page.wrap(f"gauged  {outline.title(report)}"))]
    lines.append(page.dim(" " * _LABEL + legend) if (legend := outline.legend(report)) else "")
    for label, blocks in outline.sections(report):
        first = len(lines)
        for block in blocks:
            if isinstance(block, list):
                body = page.indented(_LABEL).figures(block)
            elif isinstance(block, Alert):
                body = [*map(page.alert, page.indented(_LABEL).wrap(f"! {block}", 2))]
            else:
                body = page.indented(_LABEL).wrap(block)
            lines += [" " * _LABEL + line for line in body]
        lines[first] = page.label(label.upper().ljust(_LABEL)) + lines[first][_LABEL:]
    return "\n".join(lines)
