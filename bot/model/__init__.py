"""All calls to models: chat, embeddings and transcription, hosted or on this machine."""

import os

# litellm reads these as it is imported, which only this package does. Otherwise it would fetch
# price lists and tokenizers, and load any .env file that it finds.
os.environ.update(
    LITELLM_OFFLINE_MODE="true", LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_MODE="PRODUCTION"
)
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
