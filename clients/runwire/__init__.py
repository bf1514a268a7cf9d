"""runwire: the message broker between AI agents and the screens that watch them.

The names listed in `__all__` are public. The modules that they come from are not.
"""

from runwire_protocol import platforms as _platforms

if _platforms.REFUSAL:  # before an import that would fail obscurely
    raise ImportError(_platforms.REFUSAL)

from runwire.adapters.chat_folders import folder_of
from runwire.adapters.formats.anthropic import to_anthropic
from runwire.adapters.formats.openai import to_openai
from runwire.agents.turn import Call, Child, Turn
from runwire.agents.worker import Worker
from runwire.blocking import connect_sync
from runwire.client import Client, connect
from runwire.runs import Run, Sent
from runwire.sync.follower import ViewStats
from runwire.tabs import Tab, Workspace
from runwire.views import View
from runwire_protocol.content.parts import Data, File, Part, Reasoning, Source, Text, ToolCall, ToolResult
from runwire_protocol.errors import Ending, RunwireError, TurnEnded, TurnFailed
from runwire_protocol.events import (
    CallChanged,
    CallEnded,
    ChildChanged,
    ChildRemoved,
    Event,
    ExchangeStarted,
    MessageAdded,
    MessageEnded,
    MessageRemoved,
    MessagesPaged,
    PartsAdded,
    PendingAdded,
    PendingEdited,
    PendingRemoved,
    QuestionClosed,
    QuestionOpened,
    QueueHeld,
    Resynced,
    RunConfigured,
    RunDeleted,
    RunListed,
    RunStopped,
    RunUnlisted,
    Step,
    TabChanged,
    TabClosed,
    TabsOrdered,
    TextAppended,
    ToolsAllowed,
    TranscriptCut,
    TurnChanged,
    UsageChanged,
)
from runwire_protocol.messages.code_blocks import visible_text
from runwire_protocol.state import (
    CallState,
    ChildState,
    FeedState,
    Message,
    Pending,
    Position,
    Question,
    Resolution,
    RunInfo,
    RunState,
    RunSummary,
    TabState,
    TurnState,
    Usage,
    Wait,
    WorkspaceState,
)
from runwire_protocol.worker_commands import ToolSpec

__all__ = [
    "Call",
    "CallChanged",
    "CallEnded",
    "CallState",
    "Child",
    "ChildChanged",
    "ChildRemoved",
    "ChildState",
    "Client",
    "Data",
    "Ending",
    "Event",
    "ExchangeStarted",
    "FeedState",
    "File",
    "Message",
    "MessageAdded",
    "MessageEnded",
    "MessageRemoved",
    "MessagesPaged",
    "Part",
    "PartsAdded",
    "Pending",
    "PendingAdded",
    "PendingEdited",
    "PendingRemoved",
    "Position",
    "Question",
    "QuestionClosed",
    "QuestionOpened",
    "QueueHeld",
    "Reasoning",
    "Resolution",
    "Resynced",
    "Run",
    "RunConfigured",
    "RunDeleted",
    "RunInfo",
    "RunListed",
    "RunState",
    "RunStopped",
    "RunSummary",
    "RunUnlisted",
    "RunwireError",
    "Sent",
    "Source",
    "Step",
    "Tab",
    "TabChanged",
    "TabClosed",
    "TabState",
    "TabsOrdered",
    "Text",
    "TextAppended",
    "ToolCall",
    "ToolResult",
    "ToolSpec",
    "ToolsAllowed",
    "TranscriptCut",
    "Turn",
    "TurnChanged",
    "TurnEnded",
    "TurnFailed",
    "TurnState",
    "Usage",
    "UsageChanged",
    "View",
    "ViewStats",
    "Wait",
    "Worker",
    "Workspace",
    "WorkspaceState",
    "connect",
    "connect_sync",
    "folder_of",
    "to_anthropic",
    "to_openai",
    "visible_text",
]
