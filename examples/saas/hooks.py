"""The gateway's three hooks: who calls, what they may do, and what reaches an agent."""

import re

import billing
from accounts import user_of
from agents import TURN_TOKENS
from reports import REPORTS
from shares import chats_shared
from starlette.requests import HTTPConnection

from runwire_broker import Action, Identity, Refused, Send

CARD_NUMBER = re.compile(r"\d(?:[\s.-]?\d){12,}")


async def identify(connection: HTTPConnection) -> Identity | None:
    user = user_of(connection)
    if not user:
        return None
    owner = connection.path_params["owner"]  # the gateway is mounted at /spaces/{owner}
    if owner == user:
        return Identity(subject=user, agents=["assistant"])
    if chats := chats_shared(owner, guest=user):
        return Identity(space=owner, subject=user, runs={chat: ["read"] for chat in chats})
    raise Refused("Nothing here is shared with you.")


async def authorize(identity: Identity, action: Action) -> bool:
    return action.name == "read" or action.root_id != REPORTS


async def before_send(identity: Identity, send: Send):
    if send.turns * TURN_TOKENS > billing.tokens_left(identity.space):
        raise Refused("That could cost more than is left of this month's budget.")
    if send.files:
        raise Refused("Files cannot be checked for card numbers. Send text.")
    send.text = CARD_NUMBER.sub("[card]", send.text)
