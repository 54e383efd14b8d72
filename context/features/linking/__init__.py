"""Links two accounts into one person, and unlinks them again."""
