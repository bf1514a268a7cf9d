from runwire import ToolCall
from runwire_actors.rules import notices as n
from runwire_protocol import work as w
from tests.support.core import Core


def test_a_child_stores_each_message_of_its_answer_apart_and_gives_them_whole(monkeypatch):
    core = Core()
    core.run.head.owes_answer = True
    core.send()
    turn, texts = core.claim(), [letter * 1000 for letter in "abcdefgh"]
    for text in texts:
        turn.do(w.Write(text), w.SealRound((ToolCall("unknown", {}),)))
    assert max(len(value) for value, _ in core.store.rows.values()) < 2000
    core.restart()
    monkeypatch.setattr(core.run, "parent", "parent")
    turn.finish()
    assert [notice.text for _, notice in core.notices if type(notice) is n.Answered] == ["".join(texts)]
    assert not core.run.said
