"""From a stored message to a reply: the prompt, the model loop, tools and commands."""
