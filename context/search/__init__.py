"""Search, by keywords and by meaning, over the files and transcripts that an audience may read."""
