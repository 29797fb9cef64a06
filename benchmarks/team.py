"""How long the team report takes on a year of 500 machines.

python -m benchmarks.team

Each machine works on five days in seven in one of five repositories, and shares 40 items. Every
count goes in through the code of `gauged team push`, and the report is timed as a whole command.
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from datetime import UTC, datetime, timedelta

from benchmarks import postgres
from gauged.team import database
from gauged.team.counts import Counts, Day, ItemDay

MACHINES, DAYS, ITEMS, REPOSITORIES = 500, 365, 40, 5


def counts_of(machine: int) -> Counts:
    rng, today = random.Random(machine), datetime.now(UTC).date()
    days = []
    for day in (today - timedelta(back) for back in range(DAYS - 1, -1, -1)):
        if day.weekday() < 5:
            sessions = rng.randint(1, 12)
            items = [
                ItemDay("skill", f"skill-{n}", sessions, used, used, 4000.0 * sessions, 0, 0.002)
                for n in range(ITEMS)
                for used in [int(rng.random() < 0.3 / (n + 1) ** 2)]
            ]
            days.append(Day(day, "interactive", sessions, 40 * sessions, 10**6, items, "digest"))
    name = f"repository-{machine % REPOSITORIES}"
    return Counts(uuid.uuid4(), uuid.uuid4(), [name], name, days)


def report_seconds(url: str, *options: str) -> float:
    times = []
    with tempfile.TemporaryDirectory() as home:
        environment = {
            "HOME": home,
            "GAUGED_HOME": home,
            "GAUGED_TEAM_URL": url,
            "PATH": os.defpath,
        }
        for _ in range(5):
            began = time.perf_counter()
            command = [sys.executable, "-m", "gauged", "team", "report", *options]
            subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
            times.append(time.perf_counter() - began)
    return statistics.median(times)


def main() -> None:
    programs = postgres.programs() or sys.exit("PostgreSQL's initdb was not found.")
    with postgres.running(programs) as server:
        url, pushes = f"{server}/postgres", []
        for machine in range(MACHINES):
            counts, began = counts_of(machine), time.perf_counter()
            with database.connected(url) as db:
                database.push(db, counts)
            pushes.append(time.perf_counter() - began)
        with database.connected(url) as db:
            db.execute("ANALYZE")
            [(rows, size)] = db.execute(
                "SELECT count(*), pg_database_size('postgres') FROM gauged.item_days"
            ).fetchall()
        print(f"{MACHINES} machines, {rows:,} daily counts, {size / 1e6:,.0f} MB")
        print(f"| Sending one machine's year | {statistics.median(pushes):.2f} s |")
        now = datetime.now(UTC).date()
        ragged = (now - timedelta(330)).replace(day=2), (now - timedelta(31)).replace(day=28)
        for name, options in {
            "Report, last 90 days": [],
            "Report, the whole year": ["--all"],
            "Report, with most of a month at either end": [
                f"--since={ragged[0]}",
                f"--until={ragged[1]}",
            ],
        }.items():
            print(f"| {name} | {report_seconds(url, *options):.2f} s |")


if __name__ == "__main__":
    main()
