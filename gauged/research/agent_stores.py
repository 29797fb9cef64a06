"""Studies and experiments were registered before agents' stores counted as memories.

To them such a file stays an ordinary one, and an agent's index a part of its system prompt.
"""

from collections.abc import Callable
from sqlite3 import Connection

from gauged.evidence.stores import Stores
from gauged.harnesses.claude_code.agent_memory import is_store
from gauged.index.tracking import Tracking, tracking_of


def tracking_without(stores: Stores) -> Tracking:
    return tracking_of(stores)._replace(follows_agents=False)


def left_out(db: Connection) -> Callable[[str | None], bool]:
    """Says of a memory folder whether it is only an agent's, and no session's own."""

    own = {scope for (scope,) in db.execute("SELECT DISTINCT scope FROM scopes WHERE is_own")}
    return lambda folder: folder is not None and is_store(folder) and folder not in own
