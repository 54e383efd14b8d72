"""The workspace, which decides what one audience may read and write."""
