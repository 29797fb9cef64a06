"""A profile's boots taken apart into their items, as far as those are on record."""

from collections import Counter, defaultdict

from gauged.core.costs import Cost
from gauged.core.timeline import BOOT, Label, Source, label_of_item
from gauged.index.queries import profile
from gauged.index.queries.contents import Entry
from gauged.index.queries.profile import Amount, Part
from gauged.index.queries.view import View


def with_boot_items(view: View) -> list[Part]:
    """The items' sizes are estimates, and give way if they exceed the boots. The sum stays."""
    found = list(view.once(profile.parts_in_detail))
    whole = profile.total(part for part in found if part.label.source is Source.BOOT).tokens
    scale = min(1, whole / (sum(cost.total for cost in view.carried_from_boot.values()) or 1))
    items: dict[Label, Amount] = defaultdict(Amount)
    for entry, cost in view.carried_from_boot.items():
        items[_label(entry)].carried.add(cost, scale)
    fresh = (boot for boot in view.boots if boot.requests and boot.cause != "fork")
    for (bundle, model), times in Counter(
        (b, one.model) for one in fresh for b in one.bundles
    ).items():
        for entry in view.entries(bundle):
            if entry in view.carried_from_boot:
                amount = items[_label(entry)]
                amount.entered += round(view.tokens(entry.text, model) * scale) * times
                amount.blocks += times
    for label, amount in items.items():
        amount.carried, taken = amount.carried.rounded(), Amount(Cost(), -amount.entered)
        taken.carried.add(amount.carried, -1)
        found.append(Part(label, None, None, None, None, amount))
        found.append(Part(BOOT, None, None, None, None, taken))
    return found


def _label(entry: Entry) -> Label:
    return label_of_item(Source.BOOT, entry.kind, entry.name, entry.path, entry.owner)
