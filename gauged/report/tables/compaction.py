from gauged.core import words
from gauged.core.output import Column, Table
from gauged.gauges.compaction import FileTokens, Waste, compactions, waste
from gauged.report.tables import Asked


def table(asked: Asked) -> Table:
    rows, shares = compactions(asked.view), waste(asked.view)
    columns = [
        Column("when", lambda row: words.minute(row.at), right=True),
        Column("session", lambda row: row.session[:8]),
        Column("trigger", lambda row: row.trigger or "?"),
        Column("before", lambda row: words.short(row.tokens_before), right=True),
        Column("dropped", lambda row: words.short(row.tokens_dropped), right=True),
        Column("files", lambda row: _count(row.files_dropped), right=True),
        Column("read again", lambda row: _count(row.read_again), right=True),
        Column("tokens", lambda row: words.short(row.read_again_tokens), right=True),
    ]
    again = sorted((file for row in rows for file in row.read_again or ()), key=lambda f: -f.tokens)
    largest = [f"{words.last_part(file.path)} ({words.short(file.tokens)})" for file in again]
    largest = list(dict.fromkeys(largest))
    remarks = [f"Read again unchanged: {words.listing(largest, 5)}."] if again else []
    remarks += map(_waste, shares)
    method = (
        "Before and dropped are real request sizes. A file is read again if the result is the very "
        "one that was dropped. The tokens of results are estimated from their length."
    )
    return Table(rows, columns, method, remarks, {"waste": shares})


def _waste(share: Waste) -> str:
    carried = words.short(share.repeated_results.out_of)
    schemas = share.unused_tool_schemas
    return (
        f"Of the {carried} tokens that {words.mode(share.mode)} sessions carried, at most "
        f"{words.percent(share.repeated_results.value)} were repeated results and "
        f"{words.percent(share.superseded_results.value)} results that a later read or edit "
        "replaced. "
    ) + (
        "Their tool schemas are not on record."
        if schemas.value is None
        else f"Schemas of tools that were not called took {words.percent(schemas.value)} of "
        f"the {words.short(schemas.out_of)} tokens whose schemas are on record."
    )


def _count(files: list[FileTokens] | None) -> str:
    return words.number(None if files is None else len(files))
