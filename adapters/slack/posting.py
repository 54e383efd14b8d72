"""Sends messages to Slack."""

from collections.abc import AsyncIterator, Sequence
from typing import Any

from slack_sdk.web.async_client import AsyncWebClient

from adapters.errors import NotSent, OutcomeUnknown, Rejected
from adapters.messages import Address, Button, Outgoing, Sent
from adapters.slack import mrkdwn
from adapters.slack.failures import translated

BUTTON_ACTION = "kithbot_button"
_EVENT_TYPE = "kithbot_message"


async def send(client: AsyncWebClient, to: Address, message: Outgoing) -> AsyncIterator[Sent]:
    limit = mrkdwn.SECTION_LIMIT if message.buttons else mrkdwn.TEXT_LIMIT
    parts = mrkdwn.to_parts(message.markdown, limit)
    thread = to.thread or to.reply_to or None
    for index in range(message.parts_sent, len(parts)):
        last_text = index == len(parts) - 1
        key = f"{message.key}-{index}"
        unsure = message.unsure and index == message.parts_sent
        ts = await _already_posted(client, to.chat, thread, key) if unsure else None
        if ts is None:
            with translated():
                response = await client.chat_postMessage(
                    channel=to.chat,
                    thread_ts=thread,
                    text=parts[index],
                    blocks=_blocks(parts[index], message.buttons) if last_text else None,
                    metadata={"event_type": _EVENT_TYPE, "event_payload": {"key": key}},
                    # Slack would fetch any address that the model was talked into writing.
                    unfurl_links=False,
                    unfurl_media=False,
                )
            ts = response["ts"]
        yield Sent(ts, last_text and not message.attachment)
    if file := message.attachment:
        with translated():
            await client.files_upload_v2(
                channel=to.chat, thread_ts=thread, filename=file.name, file=file.data
            )
        yield Sent("", last=True)


def _blocks(text: str, buttons: Sequence[Button]) -> list[dict[str, Any]] | None:
    if not buttons:
        return None
    elements = [
        {
            "type": "button",
            "text": {"type": "plain_text", "text": button.label},
            "value": button.command,
            "action_id": f"{BUTTON_ACTION}_{index}",
        }
        for index, button in enumerate(buttons)
    ]
    # Without `verbatim`, Slack turns a plain "@channel" in a section into a ping.
    section = {"type": "section", "text": {"type": "mrkdwn", "text": text, "verbatim": True}}
    return [section, {"type": "actions", "elements": elements}]


async def _already_posted(
    client: AsyncWebClient, channel: str, thread: str | None, key: str
) -> str | None:
    """Slack has no idempotency key, so look for ours in the metadata of what is there."""
    try:
        with translated():
            if thread:
                page = await client.conversations_replies(
                    channel=channel, ts=thread, include_all_metadata=True
                )
            else:
                page = await client.conversations_history(
                    channel=channel, include_all_metadata=True
                )
    except Rejected:
        return None
    except OutcomeUnknown as error:
        raise NotSent(f"could not check for an earlier copy: {error}") from error
    posted: list[dict[str, Any]] = page.get("messages", [])
    ours = (m for m in posted if m.get("metadata", {}).get("event_payload", {}).get("key") == key)
    return next((message["ts"] for message in ours), None)
