"""One search over the files and transcripts that an audience may read."""
