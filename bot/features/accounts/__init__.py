"""An owner's mailbox and calendar, which checks and tools read and nothing changes."""
