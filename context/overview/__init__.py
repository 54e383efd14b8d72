"""What the console lists: whole-deployment views, a page at a time."""
