"""Starting, seeding, stopping and forgetting a crossover: all that changes what `arm` gives out."""

import contextlib
import secrets
import shutil
from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from gauged.core.errors import GaugedError
from gauged.core.window import DAY_MS
from gauged.evidence.ledger import Ledger
from gauged.evidence.stores import Stores
from gauged.harnesses.claude_code import overlay as overlays
from gauged.research.crossover import drand, launch, record
from gauged.research.crossover.design import Design, hash_of, sha256
from gauged.research.crossover.outcomes import ALWAYS, MEMORY_READS
from gauged.research.crossover.record import Experiment, Seeded, Setup, Started, State, Stopped
from gauged.system import disk, locks


def refuse_if_running(stores: Stores, now_ms: int) -> None:
    if last := record.current(stores.ledger, now_ms):
        raise GaugedError(
            f"Experiment {last.number} is {last.state(now_ms)}, and two at once would confound "
            "each other. To end it, run: gauged experiment stop"
        )


def start(stores: Stores, design: Design, setup: Setup, now_ms: int) -> Experiment:
    """Freeze the design. Without a drand round it commits to a new local seed."""
    seed = None if design.drand_round else secrets.token_hex(32)
    names = [*ALWAYS] if setup.index_file is None else [*ALWAYS, MEMORY_READS]
    seed_hash = seed and sha256(seed)
    design = replace(design, outcomes=names, arms_hash=hash_of(setup), seed_hash=seed_hash)
    with _changing(stores, now_ms):
        refuse_if_running(stores, now_ms)
        last = record.latest(stores.ledger)
        number = last.number + 1 if last else 1
        record.STARTS.add(stores.ledger, now_ms, Started(number, design, setup, seed))
        return record.experiments(stores.ledger)[-1]


def seed(stores: Stores, drand_value: str, drand_round: int | None, now_ms: int) -> Experiment:
    with _changing(stores, now_ms):
        last = record.latest(stores.ledger)
        if not (last and last.design.drand_round and last.state(now_ms) is State.WAITING):
            raise GaugedError(
                "No experiment is waiting for a drand value. Start one with --drand, or give "
                "--drand-round and the arms together with the value."
            )
        awaited = last.design.drand_round
        if drand_round not in (None, awaited):
            raise GaugedError(f"Experiment {last.number} waits for round {awaited}.")
        drand.refuse_unpublished(awaited, now_ms)
        if now_ms >= last.design.start_ms(0) + DAY_MS:
            raise GaugedError(
                f"Experiment {last.number} began over a day ago, and no session has had its arm "
                "since. Run `gauged experiment stop`, and start another."
            )
        record.SEEDS.add(stores.ledger, now_ms, Seeded(last.number, drand_value))
        return record.experiments(stores.ledger)[-1]


def running(stores: Stores, now_ms: int) -> Experiment:
    if last := record.current(stores.ledger, now_ms):
        return last
    raise GaugedError("No experiment is running. To see the last, run: gauged experiment status")


def stop(stores: Stores, now_ms: int) -> Experiment:
    with _changing(stores, now_ms):
        record.STOPS.add(stores.ledger, now_ms, Stopped(running(stores, now_ms).number))
        return record.experiments(stores.ledger)[-1]


def forget_experiments(stores: Stores, project: str | None, now_ms: int) -> None:
    """Remove the overlays made from memories, and the experiments that name this project.

    Call it before evidence is purged, which rewrites the ledger.
    """
    ledger = stores.ledger
    with _changing(stores, now_ms), ledger.db:
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(stores.home.experiment)
        for number in experiments_naming(ledger, project):
            ledger.remove_journal_entries(record.KIND_PREFIX, number)


def experiments_naming(ledger: Ledger, project: str | None) -> list[int]:
    """The experiments whose arms or limits name this project."""
    return [e.number for e in record.experiments(ledger) if project and _names(e.setup, project)]


def _names(setup: Setup, project: str) -> bool:
    spellings = (project, overlays.literal(project))
    text, *paths = (msgspec.json.encode(one).decode() for one in (setup, *spellings))
    return any(quoted in text or f"{quoted[1:-1]}/" in text for quoted in paths)


@contextlib.contextmanager
def _changing(stores: Stores, now_ms: int) -> Iterator[None]:
    with locks.locked(stores.home.lock("experiment")):
        yield
        _publish(stores, now_ms)


def repair(stores: Stores, now_ms: int) -> None:
    """Make the files that `arm` reads agree with the journal."""
    with locks.locked(stores.home.lock("experiment")):
        _publish(stores, now_ms)


def _publish(stores: Stores, now_ms: int) -> None:
    home, last = stores.home, record.latest(stores.ledger)
    if not (last and last.seed and last.state(now_ms) is State.RUNNING):
        # The overlays stay, for sessions that are still open.
        launch.timetable_of(home).unlink(missing_ok=True)
        return
    disk.make_private_folders(home.experiment)
    design, schedule = last.design, last.design.schedule(last.seed)
    files = {arm: launch.write_overlay(home, last.overlays(arm)[0]).name for arm in set(schedule)}
    timetable = launch.Timetable(
        begins_ms=design.start_ms(0),
        ends_ms=[design.start_ms(epoch + 1) for epoch in range(design.epochs)],
        files=[files[arm] for arm in schedule],
        project=last.setup.project,
        index_file=last.setup.index_file,
        known_lines=last.setup.known_lines,
    )
    launch.write_json(launch.timetable_of(home), timetable._asdict())
