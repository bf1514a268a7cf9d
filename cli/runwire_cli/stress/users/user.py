"""An ordinary stress user, who holds one conversation after another and audits and deletes each."""

from itertools import count

import runwire
from runwire_cli.stress.judging.judge import BOUNDED, STORED
from runwire_cli.stress.state import StressState
from runwire_cli.stress.users.conversation import UserConversation
from runwire_cli.stress.users.revising import RevisingConversation
from runwire_cli.stress.users.team import TeamConversation


async def run_user(stress: StressState, client: runwire.Client, user: int) -> None:
    """Hold conversations as the user with this number, until the stress run winds down.

    User 0 grows a big tree of sub-agents in every other conversation. A third of the remaining ones have a
    team, and a third are revised.
    """
    for number in count():
        space = stress.spaces[(user + number) % len(stress.spaces)]
        big = user == 0 and number % 2 == 0 and stress.options.children > 0
        with_team = TeamConversation if stress.options.children else UserConversation
        kind = (UserConversation, with_team, RevisingConversation)[0 if big else (user + number) % 3]
        conversation = kind(stress, client, space, user, number)
        try:
            await conversation.hold(big=big)
        except runwire.RunwireError as error:
            promise = STORED if error.code == "not_found" else BOUNDED
            stress.judge.require(False, promise, conversation.run.id, "was refused:", error.code, error)
            return
        if stress.winding_down:
            return
