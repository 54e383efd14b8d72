"""What one audience may read and write."""
