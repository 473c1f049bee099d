"""`oddmote deploy`: stage a bundle everywhere, and only if nobody refuses it, switch to it."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from ..core.bundle import Bundle
from ..core.errors import InputError, OddmoteError
from ..core.rollout import Order, Release
from ..node.fit import listed
from .fleet import Fleet, Member, title


def deploy(fleet: Fleet, bundle: Bundle, nodes: Sequence[str]) -> None:
    """With `nodes`, the others carry on as they are, and the gateway scores both kinds."""
    chosen = nodes or [spec.name for spec in bundle.manifest.nodes]
    contents = {None: bundle.to_bytes()} | {node: bundle.part(node).to_bytes() for node in chosen}
    if fleet.is_off(None):
        raise OddmoteError("no gateway of this site is online: start it, or check --site")
    _check_site(fleet, [spec.name for spec in bundle.manifest.nodes])
    before = {member: fleet.order(member) for member in contents}
    previous = {member: _way_back(fleet, member, bundle.id) for member in contents}
    releases = {member: fleet.upload(member, bundle.id, contents[member]) for member in contents}

    fleet.give({member: replace(before[member], stage=releases[member]) for member in contents})
    trouble = _refusals(fleet, contents, bundle.id)
    if trouble or not fleet.obeyed(None):
        fleet.give(before)
        reasons = "\n  ".join(
            trouble or ["the gateway did not answer in time; try a longer --wait"]
        )
        raise OddmoteError(f"nothing was switched:\n  {reasons}")
    staged = sum(map(fleet.obeyed, chosen))
    print(f"Staged {bundle.id} on the gateway and {staged} of {len(chosen)} nodes.", flush=True)

    switched = fleet.order(None).issued
    orders: dict[Member, Order] = {
        member: Order(run=releases[member], previous=previous[member], switched=switched)
        for member in (chosen if nodes else contents)
    }
    _switch(fleet, orders)


def _check_site(fleet: Fleet, modelled: Sequence[str]) -> None:
    """Refuse another site's bundle. Where no node has been seen yet, any bundle may be right."""
    seen = [node for node in fleet.members if node and fleet.is_known(node)]
    if seen and set(seen).isdisjoint(modelled):
        raise OddmoteError(
            f"nothing was switched: the bundle is for {listed(modelled)}, but this site's nodes "
            f"are {listed(seen)}. Check the bundle, --site, and the names in the training data"
        )


def _way_back(fleet: Fleet, member: Member, bundle: str) -> Release | None:
    """What it runs, or is on its way to running, other than this bundle."""
    order, holding = fleet.order(member), fleet.holding(member)
    current = order.run
    if not current or (holding and current.bundle in holding.refusals):
        current = Release(holding.running if holding else "")
    return order.previous if current.bundle == bundle else current


def roll_back(fleet: Fleet, nodes: Sequence[str]) -> None:
    """Undo the last deployment, or that of these nodes. Doing so twice undoes the rollback."""
    orders = {member: fleet.order(member) for member in nodes or fleet.members}
    last = max(order.switched for order in orders.values())
    undone: dict[Member, Order] = {}
    for member, order in orders.items():
        if order.previous and (nodes or order.switched == last):
            # One that has never been seen is best left to its own --bundle.
            run = order.previous if fleet.holding(member) else None
            undone[member] = replace(order, run=run, previous=order.run, stage=None)
        elif nodes:
            raise InputError(f"there is no deployment to undo on {member}")
    if not undone:
        raise InputError("there is no deployment to undo")
    _switch(fleet, undone)


def show(fleet: Fleet) -> None:
    """Print who runs what."""
    rows = [("", "runs", "")]
    for member in fleet.members:
        order, holding = fleet.order(member), fleet.holding(member)
        running = (holding.running or "no model") if holding else "?"
        notes = [("offline" if holding else "never seen")] * fleet.is_off(member)
        if order.run and not (holding and holding.running == order.run.bundle):
            wanted = order.run.bundle or "no model"
            reason = holding and holding.refusals.get(order.run.bundle)
            notes += [
                f"refused {wanted}: {reason}" if reason else f"takes {wanted} when it returns"
            ]
        rows.append((title(member), running, "; ".join(notes)))
    width = max(len(row[0]) for row in rows)
    for name, running, note in rows:
        print(_printable(f"{name:{width}}  {running:12}  {note}").rstrip())


def _switch(fleet: Fleet, orders: dict[Member, Order]) -> None:
    fleet.give(orders)
    show(fleet)
    if any(order.run and _refusals(fleet, [m], order.run.bundle) for m, order in orders.items()):
        raise OddmoteError("not all of them switched; --rollback takes the others back")


def _refusals(fleet: Fleet, members: Iterable[Member], bundle: str) -> list[str]:
    answers = ((member, fleet.answer(member)) for member in members)
    return [
        _printable(f"{title(member)} refused it: {answer.refusals[bundle]}")
        for member, answer in answers
        if answer and bundle in answer.refusals
    ]


def _printable(text: str) -> str:
    """A node's words must not steer the terminal."""
    return "".join(filter(str.isprintable, text))
