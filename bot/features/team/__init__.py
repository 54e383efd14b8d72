"""Reading other rooms, by the rule that a run may read what all of its readers may read."""
