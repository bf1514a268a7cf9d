"""The `runwire` command, with a broker that stores a child's answer and never gets to deliver it."""

import runpy

from runwire_actors.post import Post
from runwire_actors.rules.notices import Answered

deliver = Post._deliver


def deliver_until_an_answer(post, space, topic, mail):
    if isinstance(mail.message, Answered):
        Post._deliver = lambda *_: None
    else:
        deliver(post, space, topic, mail)


Post._deliver = deliver_until_an_answer
runpy.run_module("runwire_cli", run_name="__main__")
