from datetime import UTC, datetime

from gauged.cli import console, options
from gauged.cli.options import TextOrJson


def report(
    output: options.Format = TextOrJson.TEXT,
    since: options.Since = None,
    until: options.Until = None,
    everything: options.All = False,
    project: options.Project = None,
    session: options.Session = None,
    mode: options.OneMode = None,
    demo: options.Demo = False,
) -> None:
    """Say what was loaded, what it cost and what came back.

    Covers the last seven days unless told otherwise. Syncs first, and needs no install or daemon.
    """
    from gauged.cli.source import ask
    from gauged.report import model, table, text

    now = datetime.now(UTC)
    wanted = options.filter_of(since, until, everything, project, session, mode, now)
    built = ask(lambda synced: model.build(synced, wanted, now, demo=demo), now, demo=demo)
    print(table.as_json(built) if output is TextOrJson.JSON else text.render(built, console.page()))
