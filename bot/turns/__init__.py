"""The core: intake, the prompt, the loop between the model and its tools, and commands."""
