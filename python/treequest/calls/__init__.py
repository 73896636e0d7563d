"""Making paid calls anywhere, and keeping a record of each. Nothing here knows about trees."""
