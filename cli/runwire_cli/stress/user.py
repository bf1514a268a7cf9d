"""A user: one conversation after another, each audited and deleted before the next begins."""

from itertools import count

import runwire
from runwire_cli.stress import judge as j
from runwire_cli.stress.conversation import Conversation
from runwire_cli.stress.stage import Stage
from runwire_cli.stress.team import Team


async def converse(stage: Stage, client: runwire.Client, user: int) -> None:
    """The first user grows the big trees, in every other conversation. Each third of the rest has a team."""
    for number in count():
        space = stage.spaces[(user + number) % len(stage.spaces)]
        big = user == 0 and number % 2 == 0 and stage.options.children > 0
        team = not big and (user + number) % 3 == 1 and stage.options.children > 0
        conversation = (Team if team else Conversation)(stage, client, space, user, number)
        try:
            await conversation.hold(big=big)
        except runwire.RunwireError as error:
            promise = j.STORED if error.code == "not_found" else j.BOUNDED
            stage.judge.require(False, promise, conversation.run.id, "was refused:", error.code, error)
            return
        if stage.winding_down:
            return
