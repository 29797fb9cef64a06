"""A scope is a value."""

from gauged.capture.sync import sync
from gauged.core.listener import Listener
from gauged.index.scope import Filter, Scope


def test_a_second_scope_leaves_the_answers_of_the_first_as_they_were(world):
    world.session("/w/one").prompt("a").say("1").save()
    world.session("/w/two").prompt("b").say("1").prompt("c").say("2").save()

    def question(synced):
        one = Scope.of(synced.db, Filter(project="one"))
        before = one.count("requests")
        two = Scope.of(synced.db, Filter(project="two"))
        assert one == Scope.of(synced.db, Filter(project="/w/one")) != two
        return before, two.count("requests"), one.count("requests")

    assert sync(world.home, [world.root], Listener(), question) == (1, 2, 1)
