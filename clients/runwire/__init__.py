"""runwire: the message broker between AI agents and the screens that watch them.

The names listed in `__all__` are public. The modules that they come from are not.
"""

from runwire_protocol import platforms as _platforms

if _platforms.REFUSAL:  # before an import that would fail obscurely
    raise ImportError(_platforms.REFUSAL)

from runwire.adapters.chat_folders import folder_of
from runwire.adapters.formats.anthropic import to_anthropic
from runwire.adapters.formats.openai import to_openai
from runwire.adapters.formats.openai_logs import from_openai
from runwire.admin import Admin, Change
from runwire.agents.call import Call
from runwire.agents.job_context import Child
from runwire.agents.turn import Turn
from runwire.agents.worker import Worker
from runwire.blocking import connect_sync
from runwire.client import Client, connect
from runwire.importing import NewMessage
from runwire.runs import Run, Sent
from runwire.sync.follower import ViewStats
from runwire.tabs import Tab, Workspace
from runwire.views import View
from runwire_protocol.admin_commands import SpaceSummary
from runwire_protocol.content.parts import Data, File, Part, Reasoning, Source, Text, ToolCall, ToolResult
from runwire_protocol.errors import Ending, RunwireError, TurnEnded, TurnFailed
from runwire_protocol.events import (
    ArgumentsAppended,
    CallChanged,
    CallDrafted,
    CallEnded,
    ChildChanged,
    ChildRemoved,
    DataReplaced,
    DraftEnded,
    Event,
    ExchangeStarted,
    MessageAdded,
    MessageAnnotated,
    MessageAnswered,
    MessageEnded,
    MessageRemoved,
    MessagesPaged,
    PartsAdded,
    PendingAdded,
    PendingEdited,
    PendingRemoved,
    QuestionClosed,
    QuestionOpened,
    QuestionsKept,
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
    VersionsCounted,
)
from runwire_protocol.messages.code_blocks import visible_text
from runwire_protocol.state import (
    CallDraft,
    CallState,
    ChildState,
    ClosedQuestion,
    FeedState,
    Hit,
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
    "Admin",
    "ArgumentsAppended",
    "Call",
    "CallChanged",
    "CallDraft",
    "CallDrafted",
    "CallEnded",
    "CallState",
    "Change",
    "Child",
    "ChildChanged",
    "ChildRemoved",
    "ChildState",
    "Client",
    "ClosedQuestion",
    "Data",
    "DataReplaced",
    "DraftEnded",
    "Ending",
    "Event",
    "ExchangeStarted",
    "FeedState",
    "File",
    "Hit",
    "Message",
    "MessageAdded",
    "MessageAnnotated",
    "MessageAnswered",
    "MessageEnded",
    "MessageRemoved",
    "MessagesPaged",
    "NewMessage",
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
    "QuestionsKept",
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
    "SpaceSummary",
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
    "VersionsCounted",
    "View",
    "ViewStats",
    "Wait",
    "Worker",
    "Workspace",
    "WorkspaceState",
    "connect",
    "connect_sync",
    "folder_of",
    "from_openai",
    "to_anthropic",
    "to_openai",
    "visible_text",
]
