from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from gauged.cli import console, options
from gauged.text import printable

if TYPE_CHECKING:
    from gauged.install.edit import Change


def install(
    config_dirs: options.ConfigDirs = None,
    dry_run: options.DryRun = False,
    yes: options.Unasked = False,
) -> None:
    """Archive your history, add the hooks, start the daemon and print the first report.

    Installs into CLAUDE_CONFIG_DIR, or ~/.claude. It is safe to run again.
    """
    from gauged.harness import layout
    from gauged.home import Home
    from gauged.index.scope import Filter
    from gauged.ingest.sync import sync
    from gauged.install import setup
    from gauged.report import model, text

    home, terminal = Home.locate(), console.Terminal()
    roots = _roots(config_dirs) or [layout.current_root()]
    if dry_run:
        _show_diffs(roots, setup.adding_hooks(home))
        console.tell(
            f"Install would also archive your history in {home.path} and start the daemon."
        )
        return
    setup.install(home, roots, terminal)
    now = datetime.now(UTC)
    first = sync(home, roots, terminal, lambda synced: model.build(synced, Filter(), now))
    console.tell("")
    print(text.render(first, console.page()))


def uninstall(
    config_dirs: options.ConfigDirs = None,
    dry_run: options.DryRun = False,
    yes: options.Unasked = False,
) -> None:
    """Remove gauged's hooks and stop its daemon. Your data stays.

    Covers every config folder that gauged is installed in, unless you name some.
    """
    from gauged.harness import layout, settings_file
    from gauged.home import Home
    from gauged.install import setup

    home = Home.locate()
    roots = _roots(config_dirs) or sorted({layout.current_root(), *setup.installed_roots(home)})
    if dry_run:
        _show_diffs(roots, settings_file.without_hooks)
    else:
        setup.uninstall(home, roots, console.Terminal())


def _roots(folders: list[Path] | None) -> list[Path]:
    from gauged.errors import GaugedError
    from gauged.harness import layout

    roots = list(dict.fromkeys(map(layout.as_root, folders or ())))
    if missing := [root for root in roots if not root.is_dir()]:
        raise GaugedError(
            f"--config-dir {missing[0]} is not a folder. Check the path, or create it."
        )
    return roots


def _show_diffs(roots: list[Path], change: "Change") -> None:
    from gauged.harness import layout
    from gauged.install import edit

    for path in map(layout.settings_of, roots):
        lines = edit.preview(path, change).diff() or [f"{path} needs no change."]
        print("\n".join("\t".join(map(printable, line.split("\t"))) for line in lines))
    console.tell("Dry run: nothing was changed.")
