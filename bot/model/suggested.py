"""The hosted models that Kithbot suggests. A test checks them against litellm's list."""

CHAT_MODEL = "openai/gpt-6-luna"
TRANSCRIPTION_MODEL = "openai/gpt-transcribe"
COMPATIBLE_TRANSCRIPTION_MODEL = "openai/whisper-1"
"""The name that OpenAI-compatible servers use. It is tried if the default fails."""
