"""The table of a fault's transitions, and the ledger that turns them into incidents."""

import pytest

from oddmote.core.messages import Evidence
from oddmote.core.times import to_datetime
from oddmote.gateway.incidents.ledger import Book, Ledger
from oddmote.gateway.incidents.state import TOLD, Fault, Observation, State, after

O = Observation  # noqa: E741


@pytest.mark.parametrize("state", State)
def test_no_evidence_changes_no_state(state):
    assert after(state, O.NOTHING) is state


def test_only_evidence_or_a_person_ends_a_fault_that_was_told():
    ending = {one for state in TOLD for one in O if after(state, one) not in TOLD}
    assert ending == {O.LONG_CALM, O.LAPSE, O.REPLACED, O.ACCEPT, O.DROP}
    assert after(State.OPEN, O.LONG_CALM) is State.OPEN, "calm must begin before it can last"


@pytest.mark.parametrize("state", [one for one in State if one is not State.ACCEPTED])
def test_a_symptom_is_told_unless_a_person_has_accepted_the_fault(state):
    assert after(state, O.SYMPTOM) is State.OPEN


def fault(node, channel="t"):
    return Fault(Evidence(node, channel, to_datetime(0)), "offset", 0)


def test_a_fault_that_flickers_is_one_incident_that_closes_when_its_calm_began():
    ledger, one = Ledger(Book()), fault("a")
    for time, seen in enumerate([O.SYMPTOM, O.CALM, O.SYMPTOM, O.CALM, O.NOTHING, O.CALM], 1):
        ledger.observe(one, seen, time)
    assert [incident.closed for incident in ledger.take_changes().values()] == [None]
    ledger.observe(one, O.LONG_CALM, 50)
    (incident,) = ledger.take_changes().values()
    assert (incident.opened, incident.closed) == (to_datetime(1), to_datetime(4))
    assert (incident.ending, ledger.faults, ledger.cases) == ("recovered", [], {})


def test_an_excused_fault_is_told_only_once_its_excuse_has_gone():
    ledger, one = Ledger(Book()), fault("a")
    ledger.observe(one, O.EXCUSED, 1)
    assert (ledger.take_changes(), ledger.faults) == ({}, [one])
    ledger.observe(one, O.SYMPTOM, 7)
    assert [incident.opened for incident in ledger.take_changes().values()] == [to_datetime(7)]


def test_faults_leave_an_event_one_by_one():
    ledger, (a, b, c) = Ledger(Book()), map(fault, "abc")
    for one in (a, b, c):
        ledger.observe(one, O.SYMPTOM, 1, joins=a.incident)
    name = a.incident
    ledger.observe(b, O.CALM, 2)
    ledger.observe(b, O.LONG_CALM, 3)
    event = ledger.take_changes()[name]
    assert (event.scope, event.left, event.closed) == ("event", ("b",), None)
    assert [one.until for one in event.evidence] == [None, to_datetime(2), None]
    ledger.end(a, "settled", 5)
    ledger.single_out(c, 5)
    event, own = ledger.take_changes().values()
    assert (event.closed, own.nodes, own.scope, own.closed) == (
        to_datetime(5),
        ("c",),
        "sensor",
        None,
    )
