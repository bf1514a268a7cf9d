from runwire_actors.dispatch.workers import Workers
from tests.actors.test_dispatcher import Desk


async def test_turns_that_nobody_offers_add_nothing_to_the_cost_of_dispatching_others(monkeypatch):
    desk, searches, freest = Desk(), [], Workers.freest
    desk.beat()
    for number in range(50):
        desk.job(f"stray{number}", f"misspelt{number}")
    monkeypatch.setattr(Workers, "freest", lambda *given: searches.append(given[1:]) or freest(*given))
    desk.job("wanted")
    assert (desk.offers, searches) == ([("w", "wanted")], [("agent", "a"), ("agent", "a", "s")])
