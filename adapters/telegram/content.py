"""Extracts the text, files and quotation from a Telegram message."""

from telegram import (
    Message,
    MessageEntity,
    MessageOrigin,
    MessageOriginChannel,
    MessageOriginChat,
    MessageOriginHiddenUser,
    MessageOriginUser,
)
from telegram.helpers import effective_message_type

from adapters.messages import Media, MediaKind

_LONGEST_QUOTATION = 1000


def words(message: Message) -> str:
    """Return a message's text or caption, with each link's address after its label."""
    text = message.text or message.caption or _in_words(message)
    links = [
        e for e in message.entities or message.caption_entities if e.type == MessageEntity.TEXT_LINK
    ]
    if not links:
        return text
    # Offsets count UTF-16 units.
    units = bytearray(text.encode("utf-16-le"))
    for end, url in sorted(((2 * (e.offset + e.length), e.url) for e in links), reverse=True):
        units[end:end] = f" ({url})".encode("utf-16-le")
    return units.decode("utf-16-le")


def media(message: Message) -> tuple[Media, ...]:
    """Return the file that came with a message, if there is one."""
    album = message.media_group_id or ""
    if message.photo:
        largest = message.photo[-1]
        size, ref = largest.file_size or 0, largest.file_id
        return (Media(MediaKind.IMAGE, "photo.jpg", "image/jpeg", size, ref, album),)
    # An animation is given as a document as well.
    file = None if message.animation else message.voice or message.audio or message.document
    if file:
        mime = file.mime_type or ("audio/ogg" if message.voice else "")
        name = getattr(file, "file_name", None) or ("voice.ogg" if message.voice else "a file")
        kind = MediaKind.IMAGE if mime.startswith("image/") else MediaKind.DOCUMENT
        if not message.document or mime.startswith("audio/"):
            kind = MediaKind.VOICE
        return (Media(kind, name, mime, file.file_size or 0, file.file_id, album),)
    if not message.effective_attachment or _in_words(message):
        return ()
    name = f"the {effective_message_type(message) or 'file'}".replace("_", " ")
    if message.sticker and message.sticker.emoji:
        name += f" {message.sticker.emoji}"
    return (Media(MediaKind.OTHER, name, album=album),)


def replied_to(message: Message) -> Message | None:
    """Return the message that this one replies to, if it really is a reply."""
    quoted = message.reply_to_message
    # Every message in a topic quotes the service message that opened it.
    return quoted if quoted and not quoted.forum_topic_created else None


def quotation(message: Message) -> str:
    """Return the author and words that a message replies to, or the part that its sender picked."""
    picked = message.quote.text if message.quote else ""
    if quoted := replied_to(message):
        author = quoted.sender_chat.title if quoted.sender_chat else None
        author = author or (quoted.from_user.full_name if quoted.from_user else "")
        author = author_of(quoted.forward_origin) if quoted.forward_origin else author
        said = picked or words(quoted) or "".join(f"[{each.name}]" for each in media(quoted))
    elif message.external_reply:
        author, said = author_of(message.external_reply.origin), picked
    else:
        return ""
    said = said if len(said) <= _LONGEST_QUOTATION else f"{said[:_LONGEST_QUOTATION]}…"
    return f"{author}: {said}" if said else ""


def author_of(origin: MessageOrigin) -> str:
    """Return the name of a forwarded message's original author."""
    match origin:
        case MessageOriginUser(sender_user=user):
            return user.full_name
        case MessageOriginHiddenUser(sender_user_name=name):
            return name
        case MessageOriginChat(sender_chat=chat) | MessageOriginChannel(chat=chat):
            return chat.title or ""
    return ""


def _in_words(message: Message) -> str:
    """Describe a place, location, contact or poll as text."""
    if venue := message.venue:
        return f"[place: {venue.title}, {venue.address}]"
    if location := message.location:
        return f"[location: {location.latitude}, {location.longitude}]"
    if contact := message.contact:
        name = f"{contact.first_name} {contact.last_name or ''}".strip()
        return f"[contact: {name}, {contact.phone_number}]"
    if poll := message.poll:
        return f"[poll: {poll.question} {' / '.join(option.text for option in poll.options)}]"
    return ""
