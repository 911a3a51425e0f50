"""What client and server agree on: the extension's name, and where a call ends."""

from a2a.types import (
    AgentExtension,
    Message,
    Task,
    TaskArtifactUpdateEvent,
    TaskState,
    TaskStatusUpdateEvent,
)

# Also the metadata key of envelopes and receipts.
URI = "urn:highwater:a2a:v1"

Event = Message | Task | TaskStatusUpdateEvent | TaskArtifactUpdateEvent

_LAST_STATES = {
    TaskState.TASK_STATE_COMPLETED,
    TaskState.TASK_STATE_FAILED,
    TaskState.TASK_STATE_CANCELED,
    TaskState.TASK_STATE_REJECTED,
    TaskState.TASK_STATE_INPUT_REQUIRED,
    TaskState.TASK_STATE_AUTH_REQUIRED,
}


def extension() -> AgentExtension:
    """What a guarded agent lists in its card's capabilities."""
    return AgentExtension(
        uri=URI,
        required=True,
        description="Calls carry a signed envelope, and answers a signed receipt.",
    )


def label(message: Message) -> str:
    """The start of a message's text, for the chain record."""
    return "\n".join(part.text for part in message.parts if part.text)[:200]


def ends_call(event: Event) -> bool:
    """Whether no event of the same call can follow."""
    if isinstance(event, Task | TaskStatusUpdateEvent):
        return event.status.state in _LAST_STATES
    return isinstance(event, Message)
