"""A workspace's tabs, on the pure core."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runwire import RunwireError, TabState
from runwire_actors.records import notices as n
from runwire_actors.records.layouts import LayoutRecord
from runwire_actors.records.store import Put
from runwire_actors.rules.decision import Forward
from runwire_actors.rules.workspace.loaded_workspace import LoadedWorkspace
from runwire_actors.rules.workspace.table import decide
from runwire_actors.rules.workspace.tabs import TabFacts
from runwire_protocol import commands as c
from runwire_protocol.limits import Limits
from runwire_protocol.replicas.apply import WorkspaceReplica
from runwire_protocol.state import Position
from runwire_protocol.wire import decoder, pack

START = Position("", 0)


class Desk:
    """A workspace that is woken from its stored records for each command, and a view that must equal it."""

    def __init__(self):
        self.stored, self.runs = {}, {"a": None, "b": None}
        self.logs = []
        self.view = WorkspaceReplica(self._wake().freeze(START))

    def _wake(self):
        stored = [decoder(LayoutRecord).decode(value) for _, value in sorted(self.stored.items())]
        return LoadedWorkspace("desk", Limits(max_tabs=3), stored)

    @property
    def tabs(self):
        return self.view.freeze(START).tabs

    def do(self, message):
        reply, self.out = decide(self._wake(), message, TabFacts(self.runs, "fresh"))
        self.logs += self.out.logs or []
        for change in self.out.changes:
            if change.owner == "workspace/desk" and type(change) is Put:
                self.stored[change.key] = change.value
            elif change.owner == "workspace/desk":
                self.stored = {k: v for k, v in self.stored.items() if not change.first <= k <= change.last}
        for event in self.out.events:
            self.view.apply(event)
        assert self.tabs == self._wake().freeze(START).tabs
        return reply

    def save(self, **tabs):
        self.do(c.SaveLayout("desk", tuple(tabs.items())))

    def resolve(self, tab):
        reply = self.do(c.ResolveTab("desk", tab))
        return (reply.request.outcome, reply.request.run) if type(reply) is Forward else reply.outcome


@pytest.fixture
def desk():
    desk = Desk()
    desk.do(c.OpenTab("desk", "left", "a"))
    return desk


def test_a_binding_that_a_layout_lost_is_repaired_with_one_warning(desk):
    desk.save(left=None)
    assert [desk.resolve("left"), desk.resolve("left")] == [("repaired", "a"), ("bound", "a")]
    assert [(log.level, log.fields["tab"], log.fields["run"]) for log in desk.logs] == [
        ("warning", "left", "a")
    ]


@pytest.mark.parametrize(("tab", "outcome"), [("closed", "gone"), ("unknown", "gone"), ("new", "unbound")])
def test_a_tab_without_a_run_neither_warns_nor_writes_nor_borrows(desk, tab, outcome):
    desk.do(c.OpenTab("desk", "closed", "b"))
    desk.do(c.CloseTab("desk", "closed"))
    desk.do(c.OpenTab("desk", "new"))
    assert desk.resolve(tab) == outcome
    assert desk.logs == desk.out.changes == desk.out.events == []


def test_a_tab_is_repaired_to_the_run_that_it_was_bound_to_after_its_last_send(desk):
    assert desk.do(c.UseTab("desk", "left")) == "a"
    desk.do(c.BindTab("desk", "left", "b"))
    desk.save(left=None)
    assert desk.resolve("left") == ("repaired", "b")


def test_a_send_from_a_tab_that_lost_its_run_goes_there_and_not_to_a_new_run(desk):
    desk.save(left=None)
    assert desk.do(c.UseTab("desk", "left", ("helper",))) == "a"


@pytest.mark.parametrize("clear", [c.BindTab("desk", "left", None), n.RunGone("a")])
def test_an_unbind_or_a_delete_leaves_nothing_to_repair_from(desk, clear):
    desk.do(clear)
    assert desk.stored == {"layout": pack(LayoutRecord({"left": None}))}
    assert desk.out.notices == [("run/a", n.RunUnfollowed("desk"))]
    assert desk.resolve("left") == "unbound"


def test_a_stale_layout_cannot_bind_a_deleted_run_again(desk):
    del desk.runs["a"]
    desk.do(n.RunGone("a"))
    desk.save(left="a")
    assert desk.resolve("left") == "unbound"


def test_closing_one_of_two_tabs_on_a_run_changes_nothing_for_the_other(desk):
    desk.do(c.OpenTab("desk", "right", "a"))
    desk.do(c.CloseTab("desk", "left"))
    assert (desk.tabs, desk.out.notices) == ((TabState("right", "a"),), [])


def test_a_layout_orders_its_tabs_and_closes_those_that_it_omits(desk):
    desk.save(right="b", left="a")
    assert desk.tabs == (TabState("right", "b"), TabState("left", "a"))
    desk.save(right="b")
    desk.save(right="b", left=None)
    assert desk.resolve("left") == "unbound"


def test_each_tab_keeps_its_own_unread_mark_through_a_saved_layout(desk):
    desk.do(c.OpenTab("desk", "right", "a"))
    desk.do(n.LastAnswerChanged("a", "answer"))
    desk.do(c.MarkRead("desk", "left"))
    desk.save(left="a", right="a")
    assert [tab.unread for tab in desk.tabs] == [False, True]


@pytest.mark.parametrize(
    ("command", "code"),
    [
        (c.BindTab("desk", "left", "missing"), "not_found"),
        (c.BindTab("desk", "unknown", "a"), "not_found"),
        (c.SaveLayout("desk", tuple((tab, None) for tab in "wxyz")), "limit_reached"),
    ],
)
def test_a_command_that_cannot_be_met_is_refused(desk, command, code):
    with pytest.raises(RunwireError) as raised:
        desk.do(command)
    assert raised.value.code == code


TAB, RUN = st.sampled_from("xyz"), st.sampled_from(["a", "b", None])


@settings(max_examples=30)
@given(
    st.lists(
        st.builds(c.OpenTab, st.just("desk"), TAB, RUN)
        | st.builds(c.BindTab, st.just("desk"), TAB, RUN)
        | st.builds(c.SaveLayout, st.just("desk"), st.lists(st.tuples(TAB, RUN), max_size=3).map(tuple))
        | st.one_of(st.builds(kind, st.just("desk"), TAB) for kind in (c.MarkRead, c.CloseTab, c.ResolveTab))
        | st.builds(n.LastAnswerChanged, st.sampled_from("ab"), st.sampled_from("12"))
        | st.builds(n.RunGone, st.sampled_from("ab")),
        min_size=20,
    )
)
def test_the_stored_changes_never_outnumber_the_tabs_and_wake_as_the_view_has_them(messages):
    desk = Desk()
    for message in messages:
        with suppress(RunwireError):
            desk.do(message)
        assert len(desk.stored) <= len(desk.tabs)
